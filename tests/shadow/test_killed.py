import asyncio

import pytest
from lastgood.core.store.gateways import Gateways
from lastgood.shadow import service

from ..support.documents import HOUR
from ..support.waiting import until


async def no_pushes(_):
    yield await asyncio.Future()


@pytest.mark.parametrize("told_by", ["push", "poll"])
async def test_a_backlog_of_calls_to_a_killed_release_is_dropped(idle_system, monkeypatch, told_by):
    system, release = idle_system, asyncio.Event()

    async def slow(call):
        await release.wait()
        return "allow"

    if told_by == "push":
        monkeypatch.setattr(service, "_POLL_SECONDS", 3_600)
    else:
        monkeypatch.setattr(Gateways, "pushes", no_pushes)
    await system.start("gateway", "shadow", "canary")
    await system.service(stages=[{"shadow": 100, "for": HOUR}], concurrency=1)
    candidate = await system.roll_out("v2", slow)
    taken = service.metrics.EXCHANGES.labels("guard")._value
    before = taken.get()
    await system.who_serves(20, body={})
    await until(lambda: taken.get() == before + 20 and candidate.calls)  # No batch is left to tell.

    await system.kill()

    await system.status_when(lambda s: s.coverage.skipped == {"rollout_ended": 19})
    release.set()
    assert (await system.counted(20)).coverage.compared == len(candidate.calls) == 1
