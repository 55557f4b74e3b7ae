import gc
import os
import uuid
from contextlib import AsyncExitStack

import pytest
import uvloop
from lastgood.core.bus.kafka.config import KafkaConfig
from lastgood.runtime.embedded import EmbeddedRedis

from .support.desk import Desk
from .support.kafka import local_broker
from .support.system import System


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in os.environ:
        if name.startswith("LASTGOOD_"):
            monkeypatch.delenv(name)


@pytest.fixture
def redis(tmp_path):
    with EmbeddedRedis(tmp_path / "redis") as server:
        yield server


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with local_broker(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture
def kafka(broker):
    """Topics of the test's own."""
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
