import gc
import os
import uuid
from contextlib import AsyncExitStack, ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest
import uvloop
from lastgood.core.bus.kafka.config import KafkaConfig
from lastgood.core.errors import Unavailable
from lastgood.core.store import connection
from lastgood.runtime.embedded import EmbeddedRedis
from lastgood.runtime.local_kafka import LocalKafka

from .support.desk import Desk
from .support.kafka import be_patient, local_broker
from .support.system import System

_BROKER = pytest.StashKey()


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in os.environ:
        if name.startswith("LASTGOOD_"):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def redis_may_stall(monkeypatch):
    """Each write waits for the disk, and a crowded machine's must not pass for an outage."""
    monkeypatch.setattr(connection, "_TIMEOUT", 60)


@pytest.fixture
def redis(tmp_path):
    with EmbeddedRedis(tmp_path / "redis") as server:
        yield server


@pytest.fixture(scope="session")
def broker(request, tmp_path_factory):
    if shared := getattr(request.config, "workerinput", {}).get("broker"):
        yield SimpleNamespace(address=shared["address"], folder=Path(shared["folder"]))
    else:
        with local_broker(tmp_path_factory.mktemp("kafka")) as server:
            yield server


@pytest.fixture
def kafka(broker, monkeypatch):
    """Topics of the test's own."""
    be_patient(monkeypatch)
    return KafkaConfig(brokers=broker.address, prefix=f"{uuid.uuid4().hex[:8]}.", partitions=2)


@pytest.fixture
async def desk(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    async with AsyncExitStack() as servers:
        yield Desk(tmp_path, servers, capsys)


@pytest.fixture
def transport():
    """Redis Streams, unless a test or its folder says otherwise."""
    return "streams"


@pytest.fixture
async def idle_system(redis, tmp_path, transport, request):
    """Redis, with no service started."""
    kafka = request.getfixturevalue("kafka") if transport == "kafka" else None
    async with System(redis, tmp_path, kafka) as system:
        yield system


@pytest.fixture
async def system(idle_system):
    await idle_system.start("gateway", "shadow", "canary", "rollback")
    return idle_system


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        # Linux shares the cores out by session, and every server that a test starts has its own.
        os.setsid()


def pytest_xdist_setupnodes(config):
    """One broker serves all the workers, since even an idle one takes its toll."""
    cleanup = ExitStack()
    config.add_cleanup(cleanup.close)
    with suppress(Unavailable):  # Each test that needs it will say why.
        folder = cleanup.enter_context(TemporaryDirectory())
        server = cleanup.enter_context(LocalKafka(Path(folder)))
        config.stash[_BROKER] = {"address": server.address, "folder": folder}


def pytest_configure_node(node):
    node.workerinput["broker"] = node.config.stash.get(_BROKER, None)


def pytest_asyncio_loop_factories():
    return {"uvloop": uvloop.new_event_loop}  # As in production.


def pytest_collection_finish():
    """Services share the test's loop, and a collection over all that is imported would stall it."""
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr[2]}"
    return report
