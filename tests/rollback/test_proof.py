"""A kill says what it restored, and whether that works."""

import asyncio

import pytest
from aiohttp import web
from lastgood.core.errors import Refused
from lastgood.core.model.manifest import digest
from lastgood.ops import kill, report
from lastgood.rollback import backup
from lastgood.rollback.lookout import Lookout
from lastgood.rollback.smoke import smoke_test

from ..support import documents
from ..support.documents import canary
from ..support.upstream import lax
from ..support.waiting import until

SMOKE = [{"body": {"hostile": True}, "expect": "Block"}, {"body": {}, "headers": {"X-Team": "a"}}]


async def verified(system):
    async def notes():
        return [d for d in await report.history(system.ops, "guard") if d.action == "verify"]

    return (await until(notes))[-1]


async def test_a_kill_names_the_manifest_and_asks_it_the_smoke_requests(system):
    stable = await system.service(stages=canary(50), smoke=SMOKE)
    await system.roll_out("v2")

    killed = await system.kill()

    assert killed.confirmed
    assert killed.digest == digest(await system.store.catalog.release("guard", "v1"))
    assert [(result.passed, result.said) for result in killed.smoke] == [
        (True, "block"),
        (True, "allow"),
    ]
    assert "v1 passed 2 smoke requests" in killed.message
    assert not stable.live_calls
    assert {call.headers.get("X-Team") for call in stable.shadow_calls} == {None, "a"}
    record = await verified(system)
    assert record.confirmed
    assert f"kill of v2: v1 ({killed.digest[:12]}) is stable; 1 gateway switched" in record.message


@pytest.mark.parametrize(
    ("behaviour", "said"),
    [
        (lax, "allow, not Block"),
        (lambda _: web.Response(status=503), "status 503"),
        (lambda _: web.Response(text="<html>"), "status 200, unreadable"),
        (lambda _: asyncio.Future(), "no answer"),
    ],
)
async def test_a_kill_stands_but_is_not_confirmed_when_smoke_fails(system, behaviour, said):
    timeout = 0.2 if said == "no answer" else 60
    await system.service(behaviour, stages=canary(50), smoke=SMOKE[:1], timeout=timeout)
    await system.roll_out("v2")

    killed = await system.kill()

    assert (killed.changed, killed.confirmed, killed.smoke[0].said) == (True, False, said)
    assert (await system.status()).state == "rolled_back"
    assert "v1 FAILED 1 of 1 smoke request" in (await verified(system)).message
    assert "FAILED" in (await system.kill()).message


@pytest.fixture
async def previous(system):
    """v2 is promoted, and the test may stop v1."""
    server = await system.service(stages=canary(50))
    await system.roll_out("v2")
    await system.promote()
    return server


async def test_an_unreachable_release_is_restored_only_by_force(system, previous):
    await previous.stop()

    with pytest.raises(Refused, match=r"v1, which would take every user, cannot be .* --force"):
        await system.kill()
    assert await system.who_serves(3) == {"v2": 3}

    forced = await kill.kill(system.ops, "guard", None, "worse than nothing", force=True)
    assert (forced.stable, forced.confirmed) == ("v1", False)
    assert "v1 CANNOT be reached (connection refused)" in forced.message


async def test_a_candidate_is_killed_even_when_the_stable_release_is_down(system):
    stable = await system.service(stages=canary(50))
    await system.roll_out("v2")
    await stable.stop()

    killed = await system.kill()

    assert (killed.changed, killed.unreachable) == (True, "connection refused")


async def test_the_loss_of_the_previous_release_is_recorded_once_and_so_is_its_return(
    system, previous
):
    lookouts = [Lookout(system.store), Lookout(system.store)]

    async def probe(times):
        for _ in range(times):
            await asyncio.gather(*(lookout.probe("guard") for lookout in lookouts))
        return [action for action in await system.actions() if "reachable" in action]

    await previous.stop()
    assert await probe(2) == []
    assert await probe(5) == ["unreachable"]
    assert "v1, which a kill of v2 would restore, cannot" in (await system.status()).warning

    await previous.start()
    assert await probe(4) == ["unreachable", "reachable"]
    assert (await system.status()).warning is None
    assert not previous.calls


@pytest.mark.parametrize("meanwhile", ["a promotion is killed", "Redis is restored"])
async def test_a_lost_release_is_told_of_again_once_its_alert_has_gone(
    idle_system, meanwhile, tmp_path
):
    system, watch = idle_system, Lookout(idle_system.store)
    first = await system.service(stages=canary(50), drill=False)
    await system.roll_out("v2")
    await system.promote()
    await first.stop()
    for _ in range(3):
        await watch.probe("guard")
    if meanwhile == "a promotion is killed":
        await system.roll_out("v3")
        await system.promote()
        await system.kill()
    else:
        await backup.export(system.store, tmp_path / "state.gz")
        await system.store.redis.flushall()
        await backup.restore_from(system.store, tmp_path / "state.gz", "me")

    for _ in range(3):
        await watch.probe("guard")

    assert (await system.actions()).count("unreachable") == 2


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"smoke": [{"expect": "blok"}]}, "did you mean 'block'"),
        ({"smoke": [{}], "routes": ["POST /v1/*"]}, "needs a `route`"),
        ({"smoke": [{"headers": {"Authorization": "x"}}]}, "looks like a credential"),
    ],
)
def test_a_smoke_request_that_could_never_pass_is_refused(fields, complaint):
    with pytest.raises(ValueError, match=complaint):
        documents.policy(**fields)


async def test_a_smoke_request_has_the_headers_that_its_api_requires(idle_system):
    policy = documents.policy(routes=["POST /v1/messages"], smoke=[{"body": {"messages": []}}])
    server = await idle_system.upstream()

    await smoke_test(policy, documents.release("v1", server.url))

    assert [call.headers["anthropic-version"] for call in server.calls] == ["2023-06-01"]
