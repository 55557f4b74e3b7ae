"""Kill wins."""

import asyncio
import json

import pytest
from lastgood.canary import changes
from lastgood.core.errors import NotFound, Refused
from lastgood.core.model.audit import Decision
from lastgood.core.store import keys
from lastgood.ops import rollout
from lastgood.rollback.switch import KillSwitch

from ..support import documents
from ..support.documents import HOUR, canary
from ..support.waiting import until


async def test_kill_beats_a_promotion_decided_before_it(system):
    await system.service(stages=canary(100))
    await system.roll_out("v2")
    services = system.store.services
    policy = documents.policy(stages=canary(100))
    promotion = changes.step(await services.read("guard"), policy, await services.now(), "clear")

    await system.kill()

    assert not await services.write(promotion.state, promotion.by("canary"))
    assert (await system.status()).stable == "v1"


async def test_kill_beats_a_concurrent_promotion(system):
    async def after(turns, operation):
        for _ in range(turns):
            await system.store.redis.ping()
        return await operation

    await system.service(stages=canary(100), drill=False)
    promoted_first = set()
    for n in range(24):
        await system.roll_out(f"v2.{n}")
        promotion, _ = await asyncio.gather(
            rollout.approve(system.ops, "guard", early=True),
            after(n, system.kill()),
            return_exceptions=True,
        )
        promoted_first.add(not isinstance(promotion, Refused))

        status = await system.status()
        assert (status.state, status.stable) == ("rolled_back", "v1")
        assert await system.who_serves(3) == {"v1": 3}
    assert promoted_first == {True, False}


STEPS_TO = {
    "shadow": [],
    "canary": ["approve"],
    "paused": ["approve", "pause"],
    "aborted": ["abort"],
    "promoted": ["approve", "approve"],
}


@pytest.mark.parametrize("state", STEPS_TO)
async def test_kill_works_from_every_state_and_a_second_changes_nothing(system, state):
    await system.start("gateway-2")
    await system.service(stages=[{"shadow": 100, "for": HOUR}, *canary(100)])
    await system.roll_out("v2")
    for verb in STEPS_TO[state]:
        options = {"early": True} if verb == "approve" else {}
        await getattr(rollout, verb)(system.ops, "guard", **options)

    first, second = await system.kill(), await system.kill()

    assert (first.changed, second.changed) == (True, False)
    assert (first.stable, second.stable) == ("v1", "v1")
    assert (len(first.gateways.confirmed), first.gateways.silent) == (2, ())
    for gateway in ("gateway", "gateway-2"):
        assert await system.who_serves(10, via=gateway) == {"v1": 10}
    status = await system.status()
    assert (status.state, status.percent, status.hold) == ("rolled_back", 0, None)
    assert status.reason == "v2 killed by tester: a test"
    assert (await system.actions()).count("kill") == 1


async def test_kill_when_idle_leaves_the_only_release_serving(system):
    await system.service()

    with pytest.raises(Refused, match="has had no rollout"):
        await system.kill()
    with pytest.raises(Refused, match="no other good release"):
        await system.kill("v1")
    with pytest.raises(NotFound, match="no release 'v9'"):
        await system.kill("v9")

    assert await system.who_serves(5) == {"v1": 5}


async def test_after_promoting_a_then_b_killing_c_never_brings_back_a(system):
    await system.service(stages=canary(100))
    a = await system.roll_out("a")
    await system.promote()
    await system.roll_out("b")
    await system.promote()
    await system.roll_out("c")

    async with system.traffic():
        reports = await asyncio.gather(*(system.kill() for _ in range(5)))

    assert [report.stable for report in reports] == ["b"] * 5
    assert sum(report.changed for report in reports) == 1
    assert await system.who_serves(20) == {"b": 20}
    assert not a.live_calls


async def test_kill_restores_the_whole_manifest(system):
    stable = await system.service(
        stages=canary(100), manifest={"request": {"set": {"model": "old"}}}
    )
    await system.roll_out("v2", request={"set": {"model": "new", "temperature": 1}})
    await system.promote()

    await system.kill()
    await system.ask(body={"text": "hi"})

    assert stable.live_calls[-1].json == {"text": "hi", "model": "old"}


async def test_killing_the_baseline_ends_the_rollout_without_condemning_its_candidate(system):
    await system.service(stages=canary(50))
    await system.roll_out("v2")
    await system.promote()
    await system.roll_out("v3")

    await system.kill("v2")

    status = await system.status()
    assert (status.state, status.reason) == ("aborted", "its baseline, v2, was killed")
    assert await system.who_serves(20) == {"v1": 20}
    await rollout.start(system.ops, "guard", "v3")


async def test_a_lost_push_only_delays_the_kill(idle_system, monkeypatch):
    async def no_pushes():
        await asyncio.Future()
        yield

    system = idle_system
    monkeypatch.setattr(system.store.gateways, "pushes", no_pushes)
    await system.start("gateway")
    await system.service(stages=canary(100))
    await system.roll_out("v2")
    await system.promote()

    report = await system.kill()

    assert len(report.gateways.confirmed) == 1
    assert await system.who_serves(20) == {"v1": 20}


async def test_a_stall_of_whoever_killed_is_not_blamed_on_a_gateway(system):
    await system.stop("rollback", "canary")
    await system.service(stages=canary(100))
    await system.roll_out("v2")
    gateways = system.store.gateways
    [gateway] = (await system.status()).gateways

    async def answers_late(*_):
        del gateways.serving
        await asyncio.sleep(2.1)
        return (gateway.model_copy(update={"current": False}),)

    gateways.serving = answers_late

    assert list((await system.kill()).gateways.confirmed) == [gateway.id]


async def test_a_gateway_that_does_not_confirm_is_named(system, monkeypatch):
    async def stuck(*_):
        await asyncio.Future()

    await system.service(stages=canary(100))
    await system.roll_out("v2")
    [gateway] = (await system.status()).gateways
    monkeypatch.setattr(system.store.gateways, "poll", stuck)

    report = await system.kill()

    assert report.gateways.silent == (gateway.id,)
    assert f"NOT confirmed by {gateway.id}" in report.message


async def test_a_killed_release_serves_again_only_through_a_retry(system):
    await system.service(stages=[{"shadow": 100, "for": HOUR}, *canary(100)])
    await system.roll_out("v2")
    await system.promote()
    first = (await system.status()).rollout
    await system.kill()

    with pytest.raises(Refused, match="--retry"):
        await rollout.start(system.ops, "guard", "v2")
    await rollout.start(system.ops, "guard", "v2", retry=True)
    await system.in_step()

    assert await system.who_serves(20) == {"v1": 20}
    stale = Decision(
        service="guard", action="kill", actor="x", release="v2", rollout=first, message="a breach"
    )
    assert not (await KillSwitch(system.store).throw(stale, only_in_rollout=True)).changed
    assert (await system.status()).state == "shadow"


async def test_a_gateway_cut_off_long_ago_is_named_when_its_stable_release_is_killed(system):
    await system.service(stages=canary(100))
    await system.roll_out("v2")
    await system.promote()
    [beat] = map(json.loads, await system.store.redis.hvals(keys.GATEWAYS))
    beat["seen"] -= 3_600
    await system.store.redis.hset(keys.GATEWAYS, "cut-off", json.dumps(beat))
    await system.roll_out("v3")

    assert (await system.kill("v3")).gateways.silent == ()
    assert (await system.kill("v2")).gateways.silent == ("cut-off",)


async def test_a_gateway_that_crashed_and_came_back_is_listed_once(system, monkeypatch):
    async def crash(_):
        pass

    await system.service()
    monkeypatch.setattr(system.store.gateways, "leave", crash)
    await system.stop("gateway")
    await system.start("gateway")

    assert len((await system.status()).gateways) == 1


async def test_a_gateway_drops_a_killed_candidate_on_the_push_alone(system, monkeypatch):
    monkeypatch.setattr("lastgood.gateway.router.LEASE", 3_600)
    await system.service(stages=canary(100))
    await system.roll_out("v2")
    poll, killed = system.store.gateways.poll, asyncio.Event()

    async def stalls_once_killed(*arguments):
        answer = await poll(*arguments)
        if answer[1]:
            await killed.wait()
        return answer

    monkeypatch.setattr(system.store.gateways, "poll", stalls_once_killed)
    decision = Decision(service="guard", action="kill", actor="me", release="v2", message="bad")
    await KillSwitch(system.store).throw(decision)

    async def is_dropped():
        return await system.who_serves(1) == {"v1": 1}

    await until(is_dropped)
    killed.set()
