"""A drill goes through the real switch, and leaves the rollout as it was."""

import asyncio

import pytest
from lastgood.core.errors import Refused
from lastgood.core.model.audit import Decision
from lastgood.ops import kill, report, rollout
from lastgood.rollback import drill as rehearsal
from lastgood.rollback.switch import KillSwitch

from ..support.documents import HOUR, canary
from ..support.upstream import honest

SMOKE = [{"body": {"hostile": True, "smoke": True}, "expect": "block"}]
TO_EVERYONE = [{"canary": 50, "for": 0}, {"canary": 100, "for": HOUR}]
SOON_CLEAR = dict.fromkeys(("weakening", "downgrade", "overblocking", "errors"), 0.3)


def fails_smoke(call):
    return "allow" if call.json.get("smoke") else honest(call)


def drill(system):
    return kill.drill(system.ops, "guard")


@pytest.fixture
def in_mid_drill(monkeypatch):
    """Runs a step of the test once the gateways have switched, before the drill ends."""

    def arrange(step):
        async def follow(*arguments):
            switch = await real(*arguments)
            await step()
            return switch

        real = rehearsal.follow_gateways
        monkeypatch.setattr(rehearsal, "follow_gateways", follow)

    return arrange


async def test_a_drill_moves_users_off_the_candidate_and_back(system, in_mid_drill):
    await system.start("gateway-2")
    await system.service(stages=canary(100), smoke=SMOKE)
    await system.roll_out("v2")
    await rollout.pause(system.ops, "guard")
    before, served = await system.store.services.read("guard"), []

    async def ask():
        served.append(await system.who_serves(5))

    in_mid_drill(ask)
    proof = await drill(system)
    await system.in_step()
    await ask()

    assert served == [{"v1": 5}, {"v2": 5}]
    assert (proof.confirmed, len(proof.gateways.confirmed), len(proof.smoke)) == (True, 2, 1)
    after = await system.store.services.read("guard")
    assert after.rollout.model_copy(update={"drilled": None}) == before.rollout
    assert after.but(revision=before.revision, rollout=before.rollout) == before


async def test_a_kill_in_mid_drill_stands(system, in_mid_drill):
    await system.service(stages=canary(100))
    await system.roll_out("v2")

    async def real_kill():
        assert (await system.kill()).changed

    in_mid_drill(real_kill)
    await drill(system)
    await system.in_step()

    assert (await system.status()).state == "rolled_back"
    assert await system.who_serves(5) == {"v1": 5}


async def test_after_a_promotion_a_drill_moves_no_user(system, in_mid_drill):
    previous = await system.service(stages=canary(50))
    await system.roll_out("v2")
    await system.promote()
    in_mid_drill(system.who_serves)

    proof = await drill(system)

    assert (proof.confirmed, proof.release, proof.stable) == (True, "v2", "v1")
    assert not previous.live_calls
    assert (await system.status()).stable == "v2"


async def test_with_one_release_there_is_nothing_to_rehearse(system):
    await system.service()

    with pytest.raises(Refused, match="no release to go back to"):
        await drill(system)


async def test_a_drill_whose_runner_died_ends_by_itself(system):
    await system.service(stages=canary(100))
    await system.roll_out("v2")
    begun = Decision(service="guard", action="drill", actor="gone", release="v2", message="begun")

    await KillSwitch(system.store).throw(begun, rehearsed_for=0.3)

    await system.status_when(lambda status: status.percent == 100)
    assert "left unfinished" in (await report.history(system.ops, "guard"))[-1].message


async def test_a_rollout_drills_once_by_itself_before_it_takes_every_user(system):
    await system.service(stages=[{"shadow": 100, "for": 0}, *TO_EVERYONE], checks=SOON_CLEAR)
    await system.roll_out("v2")

    async with system.traffic():
        await system.status_when(lambda status: status.percent == 100)

    assert (await system.actions())[-5:] == ["start", "step", "drill", "drill", "step"]


async def test_a_failed_drill_holds_the_rollout_until_one_passes(system):
    stable = await system.service(fails_smoke, stages=TO_EVERYONE, smoke=SMOKE, checks=SOON_CLEAR)
    await system.roll_out("v2")

    async with system.traffic():
        held = await system.status_when(lambda status: status.hold)
    assert held.percent == 50
    assert "FAILED 1 of 1 smoke request; mend that and run `lastgood drill guard`" in held.hold
    assert not (await drill(system)).confirmed

    stable.behaviour = honest
    assert (await drill(system)).confirmed
    await system.status_when(lambda status: status.percent == 100)


async def test_an_approval_drills_first_and_only_a_second_passes_a_failure(system):
    await system.service(fails_smoke, stages=canary(50), smoke=SMOKE)
    await system.roll_out("v2")

    with pytest.raises(Refused, match="approve again"):
        await rollout.approve(system.ops, "guard", early=True)
    assert (await system.status()).state == "canary"

    await rollout.approve(system.ops, "guard")
    assert (await system.actions())[-1] == "promote"


async def test_drills_at_the_same_time_leave_none_behind(system):
    await system.service(stages=canary(100))
    await system.roll_out("v2")

    proofs = await asyncio.gather(drill(system), drill(system))

    assert all(proof.confirmed for proof in proofs)
    assert (await system.status()).percent == 100


async def test_a_policy_can_turn_the_drill_off(system):
    await system.service(stages=canary(50), drill=False)
    await system.roll_out("v2")

    await system.promote()

    assert "drill" not in await system.actions()
