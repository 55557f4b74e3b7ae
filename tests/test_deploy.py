"""What is in deploy/, as Compose and kustomize render it. No container is started."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from lastgood.cli import run
from lastgood.cli.app import app
from ruamel.yaml import YAML

DEPLOY = Path(__file__).parents[1] / "deploy"
SECRETS = {"LASTGOOD_SEAL_KEY": "a-key", "LASTGOOD_TOKEN": "a-token", "LASTGOOD_GATE_KEY": "a-key"}
SERVICES = ["gateway", "shadow", "canary", "rollback", "console"]
each_service = pytest.mark.parametrize("name", SERVICES)


def call(tool, *arguments, **environment):
    if not (path := shutil.which(tool)):
        pytest.skip(f"{tool} is not on PATH")
    inherited = {key: os.environ[key] for key in ("PATH", "HOME") if key in os.environ}
    return subprocess.run(
        [path, *arguments], cwd=DEPLOY, env=inherited | environment, capture_output=True, text=True
    )


def compose_config(*options, **environment):
    arguments = ["--env-file", os.devnull, "-f", "compose.yaml", "config", "--format", "json"]
    return call("docker-compose", *options, *arguments, **environment)


@pytest.fixture(scope="module")
def compose():
    done = compose_config(**SECRETS)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


@pytest.fixture(scope="module")
def cluster():
    done = call("kubectl", "kustomize", "kubernetes")
    assert done.returncode == 0, done.stderr
    return list(YAML(typ="safe").load_all(done.stdout))


@pytest.fixture(scope="module")
def workloads(cluster):
    return {
        item["metadata"]["name"].removeprefix("lastgood-"): item["spec"]
        for item in cluster
        if "template" in item.get("spec", {})
    }


@pytest.fixture
def pod(workloads, name):
    return workloads[name]["template"]["spec"]


@pytest.fixture
def container(pod):
    (only,) = pod["containers"]
    return only


def port_served(name, arguments):
    """Parses with the real CLI, and checks that the service can be reached from outside."""
    command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
    assert (command, bound.args, bound.arguments.get("host")) == (run.serve, (name,), "0.0.0.0")
    return bound.arguments.get("port") or run._PORTS[name]


def page(name, which):
    return f"/_lastgood/{which}" if name == "gateway" else f"/{which}"


def drain_seconds(name):
    return 30 if name == "gateway" else 15


def image_data_dir():
    return (DEPLOY / "Dockerfile").read_text().split("LASTGOOD_DATA_DIR=")[1].split()[0]


@each_service
def test_compose_checks_the_port_that_the_service_listens_on(compose, name):
    port = port_served(name, compose[name]["command"])

    assert f":{port}{page(name, 'readyz')}'" in compose[name]["healthcheck"]["test"][-1]
    assert all(published["target"] == port for published in compose[name].get("ports", []))


@each_service
def test_compose_confines_each_service_and_lets_it_drain(compose, name):
    service = compose[name]

    assert service["read_only"]
    assert "/tmp" in service["tmpfs"]
    assert int(service["mem_limit"]) > 200e6
    assert int(service["stop_grace_period"].removesuffix("s")) > drain_seconds(name)
    assert ("LASTGOOD_TOKEN" in service["environment"]) == (name == "console")


def test_compose_gives_every_service_the_secrets_and_rollback_the_consoles_address(tmp_path):
    (tmp_path / "lastgood.env").write_text("LASTGOOD_SECRET_PAGER=a-secret\n")

    services = json.loads(compose_config("--project-directory", tmp_path, **SECRETS).stdout)
    given = {name: services["services"][name]["environment"] for name in SERVICES}

    assert {each["LASTGOOD_SECRET_PAGER"] for each in given.values()} == {"a-secret"}
    assert given["rollback"]["LASTGOOD_URL"] == "http://127.0.0.1:8700"


@pytest.mark.parametrize("secret", SECRETS)
def test_compose_refuses_an_empty_secret(secret):
    done = compose_config(**SECRETS | {secret: ""})

    assert done.returncode != 0
    assert secret in done.stderr


def test_compose_publishes_only_the_gateway_and_console_and_only_on_loopback(compose):
    published = {
        (name, port.get("host_ip"))
        for name, service in compose.items()
        for port in service.get("ports", [])
    }

    assert published == {("gateway", "127.0.0.1"), ("console", "127.0.0.1")}


def test_compose_keeps_state_across_restarts(compose):
    _, *flags = compose["valkey"]["command"]
    valkey = dict(zip(flags[::2], flags[1::2], strict=True))
    kafka_dir = compose["kafka"]["environment"]["KAFKA_LOG_DIRS"]

    assert (valkey["--appendonly"], valkey["--maxmemory-policy"]) == ("yes", "noeviction")
    for name, folder in {
        "gateway": image_data_dir(),
        "console": image_data_dir(),
        "valkey": "/data",
        "kafka": kafka_dir,
    }.items():
        assert [volume["target"] for volume in compose[name]["volumes"]] == [folder]


@each_service
def test_each_pod_is_probed_on_the_port_that_it_listens_on(container, name):
    port = port_served(name, container["args"])

    assert container["ports"] == [{"name": "http", "containerPort": port}]
    assert container["readinessProbe"]["httpGet"] == {"path": page(name, "readyz"), "port": "http"}
    assert container["startupProbe"]["tcpSocket"] == {"port": "http"}


@each_service
def test_no_pod_is_restarted_because_redis_is_down(container, name):
    assert container["livenessProbe"]["httpGet"] == {"path": page(name, "healthz"), "port": "http"}


@each_service
def test_each_pod_says_where_to_scrape_it(workloads, container, name):
    assert workloads[name]["template"]["metadata"]["annotations"] == {
        "prometheus.io/scrape": "true",
        "prometheus.io/port": str(port_served(name, container["args"])),
        "prometheus.io/path": page(name, "metrics"),
    }


@each_service
def test_each_pod_is_restricted_and_limited(pod, container):
    resources = container["resources"]

    assert pod["enableServiceLinks"] is False
    assert pod["securityContext"]["runAsNonRoot"]
    assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    assert "/tmp" in [mount["mountPath"] for mount in container["volumeMounts"]]
    assert set(resources["requests"]) == set(resources["limits"]) == {"cpu", "memory"}


@each_service
def test_each_pod_has_time_to_drain(pod, container, name):
    pause = container["lifecycle"]["preStop"]["sleep"]["seconds"] if "lifecycle" in container else 0

    assert pod["terminationGracePeriodSeconds"] > pause + drain_seconds(name)


@each_service
def test_secrets_are_referenced_and_not_included(cluster, container, name):
    from_secrets = [entry["name"] for entry in container.get("env", []) if "valueFrom" in entry]

    assert "Secret" not in {item["kind"] for item in cluster}
    assert container["envFrom"] == [{"secretRef": {"name": "lastgood"}}]
    assert from_secrets == (["LASTGOOD_TOKEN", "LASTGOOD_GATE_KEY"] if name == "console" else [])


@pytest.mark.parametrize("name", ["gateway", "console"])
def test_each_pod_that_keeps_files_has_a_volume_of_its_own(workloads, container, name):
    (claim,) = workloads[name]["volumeClaimTemplates"]
    mounts = container["volumeMounts"]

    assert {"name": claim["metadata"]["name"], "mountPath": image_data_dir()} in mounts


@pytest.mark.parametrize("name", ["console"])
def test_the_pages_come_from_one_console_which_has_room_for_its_jobs(cluster, container, name):
    (pages,) = [item for item in cluster if item["metadata"]["name"] == "lastgood-pages"]

    assert pages["spec"]["selector"]["statefulset.kubernetes.io/pod-name"] == f"lastgood-{name}-0"
    assert container["resources"]["limits"]["memory"] == "2Gi"


@pytest.mark.parametrize(
    ("kind", "name"),
    [("Service", "gateway"), ("Service", "console"), ("PodDisruptionBudget", "gateway")],
)
def test_each_selector_picks_only_its_own_pods(cluster, workloads, kind, name):
    (selector,) = [
        item["spec"]["selector"]
        for item in cluster
        if (item["kind"], item["metadata"]["name"]) == (kind, f"lastgood-{name}")
    ]
    labels = selector.get("matchLabels", selector).items()

    assert [name] == [
        other
        for other, workload in workloads.items()
        if labels <= workload["template"]["metadata"]["labels"].items()
    ]
