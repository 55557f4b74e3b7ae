"""A slow candidate starves nothing."""

import asyncio
import random
from types import SimpleNamespace

from lastgood.shadow import lane
from prometheus_client import REGISTRY

from ..support.documents import HOUR
from ..support.waiting import until

SHADOW = [{"shadow": 100, "for": HOUR}]


def taken_from_the_bus():
    return REGISTRY.get_sample_value("lastgood_shadow_exchanges_total", {"service": "guard"}) or 0


async def test_one_worker_keeps_500_calls_in_flight_and_a_hung_one_delays_no_other(system):
    release = asyncio.Event()

    async def slow(call):
        await (asyncio.Future() if call.json["n"] == 0 else release.wait())
        return "allow"

    await system.service(stages=SHADOW, timeout="2m")
    candidate = await system.roll_out("v2", slow)
    for n in range(600):
        await system.ask(body={"n": n})

    await until(lambda: len(candidate.calls) == 500)
    await system.status_when(lambda s: s.coverage.in_flight == 600)
    assert len(candidate.calls) == 500
    release.set()
    status = await system.status_when(lambda s: s.coverage.compared == 599)
    assert status.coverage.in_flight == 1
    await system.kill()


async def test_a_full_lane_holds_up_no_other_service(system):
    async def hang(call):
        await asyncio.Future()

    await system.service(service="stuck", stages=SHADOW, concurrency=2, timeout="2m")
    await system.roll_out("v2", hang, "stuck")
    await system.service(stages=SHADOW)
    await system.roll_out("v2")

    await system.who_serves(20, service="stuck")
    await system.who_serves(20)

    assert (await system.counted(20)).coverage.compared == 20
    await system.status_when(lambda s: s.coverage.in_flight == 20, "stuck")
    await system.kill(service="stuck")


async def test_when_shadow_falls_behind_it_sheds_evenly_across_slices_and_counts_it(
    system, monkeypatch
):
    """On the lane's clock a request comes each minute, so no real delay matters."""
    minute, flowing, ticked = 0, True, asyncio.Condition()

    async def slow(call):
        nonlocal minute
        done = minute + (12 if call.json["lang"] == "ja" else 2)
        async with ticked:
            await ticked.wait_for(lambda: minute >= done or not flowing)
        minute = max(minute, done)
        return "allow"

    monkeypatch.setattr(lane, "time", SimpleNamespace(monotonic=lambda: 60 * minute))
    monkeypatch.setattr(lane, "MAX_LAG", 60 * 600)
    slices = {"language": {"from": "body:$.lang", "values": ["en", "ja"]}}
    await system.service(stages=SHADOW, concurrency=2, slices=slices, timeout="2m")
    await system.roll_out("v2", slow)
    before = taken_from_the_bus()
    for language in random.Random(5).choices(["en", "ja"], [3, 1], k=1_200):
        await system.ask(body={"lang": language})
        async with ticked:
            minute += 1
            ticked.notify_all()
    await until(lambda: taken_from_the_bus() == before + 1_200)
    async with ticked:
        flowing = False
        ticked.notify_all()

    status = await system.counted(1_200)
    assert status.coverage.compared + status.coverage.skipped["shed"] == 1_200
    compared = {row.slice: row.n for row in status.checks if row.check == "errors"}
    assert 0.15 < compared["language=ja"] / compared["all"] < 0.35
