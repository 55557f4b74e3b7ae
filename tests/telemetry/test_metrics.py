"""The pages of real processes, and the rules and the dashboard that read them."""

import json
import re
import subprocess
from contextlib import AsyncExitStack
from functools import lru_cache
from pathlib import Path

import aiohttp
import pytest
from lastgood.console import metrics
from lastgood.core.bus.seal import new_key
from lastgood.core.model.audit import Finding
from lastgood.core.model.status import Status
from lastgood.runtime.local_kafka import free_ports
from prometheus_client.parser import text_string_to_metric_families
from ruamel.yaml import YAML

from ..support.documents import canary
from ..support.processes import foreground, listening, program, up
from ..support.system import TOKEN
from ..support.waiting import until

DEPLOY = Path(__file__).parents[2] / "deploy"
RULES = DEPLOY / "prometheus/rules.yaml"


def promtool(*arguments, given=None):
    command = [program("promtool"), *arguments]
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def queries():
    dashboard = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
    found = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"]["list"]:
        found += re.findall(r"label_values\((.*), \w+\)", variable["query"])
    return [query.replace("$__rate_interval", "1m") for query in found]


@lru_cache(4)
def samples(page):
    return [s for family in text_string_to_metric_families(page) for s in family.samples]


def total(page, name, **labels):
    """None if there is no such series."""
    found = [s for s in samples(page) if s.name == f"lastgood_{name}"]
    values = [s.value for s in found if labels.items() <= s.labels.items()]
    return sum(values) if values else None


async def get(url):
    async with aiohttp.request("GET", url) as response:
        return response.status, await response.text()


async def page_when(url, condition):
    async def holds():
        _, page = await get(url)
        return condition(page) and page

    return await until(holds)


def test_promtool_passes_the_rules_and_their_own_tests():
    promtool("check", "rules", "--lint-fatal", RULES)
    promtool("test", "rules", RULES.with_name("rules.test.yaml"))


def test_every_rule_links_to_a_heading_that_exists():
    for file, anchor in set(re.findall(r"runbook: (.*)#(.*)", RULES.read_text())):
        headings = re.findall(r"^#+ (.*)", (DEPLOY.parent / file).read_text(), re.M)
        assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_dashboard_query_is_promql(tmp_path):
    rules = [{"record": f"query{n}", "expr": query} for n, query in enumerate(queries())]
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "a", "rules": rules}]}))

    promtool("check", "rules", tmp_path / "rules.yaml")


@pytest.mark.slow
async def test_the_console_of_up_exports_all_that_the_rules_and_the_dashboard_name(
    idle_system, tmp_path
):
    system, env = idle_system, {"LASTGOOD_REDIS_URL": idle_system.redis.url}
    async with up(tmp_path, "--workers=2", env=env) as running:
        system.urls["gateway"] = gateway = running.url("gateway").removesuffix("/SERVICE/")
        console = f"{running.url('console')}/metrics"
        await page_when(console, lambda page: total(page, "redis_up"))
        system.in_step = lambda _: system.status_when(
            lambda s: [g.current for g in s.gateways] == [True, True]
        )
        slices = {"language": {"from": "body:$.lang", "values": ["en"]}}
        pager = await system.upstream(lambda _: "ok")
        alerts = [{"to": "alertmanager", "url": pager.url}]
        await system.service(stages=canary(50), slices=slices, alerts=alerts)
        await system.roll_out("v2")
        await system.who_serves(40)
        await system.ask(body={"text": "x" * 1_000_000})
        await system.bus.send("exchanges", [b"unreadable"])
        await system.counted(41)
        await system.kill()

        expected = {"killed_releases": 1, "records_set_aside": 1, "shadow_backlog": 0}
        await page_when(console, lambda page: total(page, "alert_deliveries_total"))
        await page_when(console, lambda page: total(page, "gateways", state="current") == 2)
        await page_when(console, lambda page: total(page, "canary_observations_total") >= 40)
        page = await page_when(console, lambda p: all(total(p, k) == expected[k] for k in expected))
        _, own = await get(f"{gateway}/_lastgood/metrics")
        log = await running.end()

    for each in (page, own):
        promtool("check", "metrics", given=each)
        assert total(each, "gateway_request_seconds_count") == 41
    assert total(own, "shadow_exchanges_total") is None
    assert total(page, "rollout_requests", outcome="compared") == 40
    assert total(page, "rollout_skipped_requests", reason="too_large") == 1
    assert total(page, "shadow_call_seconds_count") >= 40
    assert total(page, "check_limit", check="weakening", slice="all") == 0.1
    [group] = YAML(typ="safe").load(RULES)["groups"]
    expressions = " ".join([*queries(), *(rule["expr"] for rule in group["rules"])])
    named = set(re.findall(r"(?<!:)\blastgood_\w+", expressions))
    assert len(named) > 20
    assert named - {sample.name for sample in samples(page)} == set()
    assert "shadow" in {json.loads(line)["component"] for line in log.splitlines()}


@pytest.mark.slow
async def test_without_redis_every_service_is_alive_and_only_a_gateway_with_routing_is_ready(
    idle_system, tmp_path
):
    system, names = idle_system, ("gateway", "shadow", "canary", "rollback", "console")
    await system.service()
    env = {
        "LASTGOOD_REDIS_URL": system.redis.url,
        "LASTGOOD_SEAL_KEY": new_key(),
        "LASTGOOD_TOKEN": TOKEN,
    }
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    urls = {name: f"http://127.0.0.1:{port}" for name, port in ports.items()}
    urls["gateway"] += "/_lastgood"

    async def answering(page):
        return {name for name in names if (await get(f"{urls[name]}/{page}"))[0] == 200}

    async def all_are_ready():
        return await answering("readyz") == set(names)

    async with AsyncExitStack() as processes:
        for name, port in ports.items():
            serving = foreground("serve", name, f"--port={port}", cwd=tmp_path, env=env)
            await processes.enter_async_context(serving)
        for port in ports.values():
            await listening(port)
        await until(all_are_ready)
        for name, url in urls.items():
            _, page = await get(f"{url}/metrics")
            assert total(page, "start_timestamp_seconds", component=name)
            promtool("check", "metrics", given=page)
        await page_when(f"{urls['gateway']}/metrics", lambda p: total(p, "gateway_lease_lost") == 0)

        system.crash_redis()

        await page_when(f"{urls['gateway']}/metrics", lambda p: total(p, "gateway_lease_lost"))
        assert await answering("healthz") == set(names)
        assert await answering("readyz") == {"gateway"}


async def test_a_gateway_that_has_never_had_routing_is_not_ready(idle_system):
    idle_system.crash_redis()
    await idle_system.start("gateway")
    url = f"{idle_system.urls['gateway']}/_lastgood/readyz"

    async def is_ready():
        return (await get(url))[0] == 200

    assert not await is_ready()
    idle_system.revive_redis()
    await until(is_ready)


async def test_a_scrape_without_redis_says_so_and_keeps_the_processes_own_metrics(idle_system):
    await idle_system.service(stages=canary(50))
    await idle_system.roll_out("v2")
    scraper = metrics.Scraper(idle_system.ops)
    assert total((await scraper.page()).decode(), "candidate_ratio") == 0.5

    idle_system.crash_redis()

    page = (await scraper.page()).decode()
    assert (total(page, "redis_up"), total(page, "candidate_ratio")) == (0, None)
    assert "python_info" in page


def test_a_thousand_slices_make_a_small_page_that_shows_the_worst():
    def row(name, lower, result="undecided"):
        figures = {"estimate": lower, "lower": lower, "upper": 1, "limit": 0.1}
        return Finding(check="weakening", slice=name, n=9, result=result, **figures)

    rows = [row(f"tenant={n}", n / 20_000) for n in range(1_000)]
    checks = (row("all", 0, "clear"), row("tenant=bad", 0.1, "breach"), *rows)
    blank = dict.fromkeys(("stable", "candidate", "hold", "reason"))
    status = Status(service="big", state="canary", percent=5, checks=checks, **blank)

    page = metrics.render([status], {}).decode()

    shown = {s.labels["slice"] for s in samples(page) if "slice" in s.labels}
    assert shown == {"all", "tenant=bad", *(f"tenant={n}" for n in range(981, 1_000))}
    assert total(page, "check_slices", result="undecided") == 1_000
