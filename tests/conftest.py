import os

import pytest
from lastgood.runtime.embedded import EmbeddedRedis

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


@pytest.fixture
async def idle_system(redis, tmp_path):
    """Redis, with no service started."""
    async with System(redis, tmp_path) as system:
        yield system


@pytest.fixture
async def system(idle_system):
    await idle_system.start("gateway", "shadow", "canary", "rollback")
    return idle_system


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr[2]}"
    return report
