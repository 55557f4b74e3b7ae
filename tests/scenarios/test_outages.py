"""What holds when a part of lastgood is down."""

import asyncio
import shutil
import signal

import pytest
from lastgood.core.errors import Refused
from lastgood.gateway import router
from lastgood.ops import rollout

from ..support.documents import canary
from ..support.processes import strike
from ..support.waiting import until


def serves_only(system, name, **options):
    async def holds():
        return set(await system.who_serves(20, **options)) == {name}

    return until(holds)


async def test_a_restart_of_everything_in_mid_rollout_carries_on(system):
    everything = "gateway", "shadow", "canary", "rollback"
    await system.service(stages=[{"shadow": 100, "for": 0}, {"canary": 50, "for": 0}])
    await system.roll_out("v2")
    async with system.traffic(headers={"X-User-Id": ""}):  # It can clear shadow, but no canary.
        before = await system.status_when(lambda s: s.state == "canary")

    await system.stop(*everything)
    system.crash_redis()
    system.revive_redis()
    await system.start(*everything)

    async with system.traffic():
        after = await system.ended()
    assert (after.state, after.rollout) == ("promoted", before.rollout)
    assert (await system.actions())[-5:] == ["start", "step", "drill", "drill", "promote"]


async def test_a_gateway_restarted_while_redis_is_down_serves_the_stable_release(system):
    await system.service(stages=canary(100))
    await system.roll_out("v2")
    await system.stop("gateway")
    system.crash_redis()

    await system.start("gateway")
    assert await system.who_serves() == {"v1": 60}

    system.revive_redis()
    await serves_only(system, "v2")


async def test_a_gateway_that_cannot_confirm_its_routing_serves_only_stable(system, monkeypatch):
    monkeypatch.setattr(router, "LEASE", 1.0)
    await system.service(stages=canary(100))
    await system.roll_out("v2")
    await serves_only(system, "v2")

    strike(system.redis.child, signal.SIGSTOP)
    try:
        async with system.traffic() as seen:
            await serves_only(system, "v1")
    finally:
        strike(system.redis.child, signal.SIGCONT)

    assert {status for _, status in seen} == {200}
    await serves_only(system, "v2")
    coverage = (await system.counted(1)).coverage
    assert coverage.eligible == coverage.compared + sum(coverage.skipped.values())


@pytest.mark.parametrize("stalled", ["shadow", "canary"])
async def test_traffic_without_evidence_ends_exposure_and_waits_for_a_person(system, stalled):
    await system.service(stages=canary(100), blind_after="1s")
    await system.roll_out("v2")
    await system.stop(stalled)

    async with system.traffic():
        status = await system.status_when(lambda s: s.hold)
    assert (status.state, status.percent) == ("canary", 0)
    assert "no evidence" in status.hold
    await serves_only(system, "v1")
    with pytest.raises(Refused, match="already held"):
        await rollout.pause(system.ops, "guard")

    await system.start(stalled)
    await system.status_when(lambda s: s.coverage.compared)
    await rollout.resume(system.ops, "guard")
    await serves_only(system, "v2")


async def test_a_lull_in_traffic_is_not_blindness(system):
    await system.service(stages=canary(100), blind_after="1s")
    await system.roll_out("v2")

    for n in (1, 2, 3):
        await system.ask()
        await system.counted(n)
        await asyncio.sleep(1.1)  # The lull itself.

    assert (await system.status()).hold is None


async def test_an_emptied_redis_is_refilled_and_revives_no_killed_release(system):
    await system.service(stages=canary(100))
    await system.roll_out("v2")
    await system.promote()
    await system.roll_out("v3")
    await system.kill()

    await system.store.redis.flushall()

    assert await system.who_serves() == {"v2": 60}
    await until(system.store.services.names)
    assert (await system.status()).stable == "v2"
    with pytest.raises(Refused, match="was killed"):
        await rollout.start(system.ops, "guard", "v3")
    assert (await system.kill("v2")).stable == "v1"
    assert await system.who_serves() == {"v1": 60}


@pytest.mark.parametrize("written_to_since", [False, True])
async def test_a_redis_that_comes_back_without_a_kill_does_not_revive_the_release(
    system, written_to_since
):
    data, backup = system.folder / "redis", system.folder / "backup"
    await system.service(stages=canary(100), drill=False)
    candidate = await system.roll_out("v2")
    system.crash_redis()
    shutil.copytree(data, backup)
    system.revive_redis()
    await system.kill()
    await system.stop("gateway")

    system.crash_redis()
    shutil.copytree(backup, data, dirs_exist_ok=True)
    system.revive_redis()
    assert (await system.status()).state == "canary"
    if written_to_since:
        await system.promote()
    await system.start("gateway")

    async with system.traffic():
        status = await system.status_when(lambda s: s.state == "rolled_back")
        await system.in_step()
    assert status.stable == "v1"
    assert not candidate.live_calls
