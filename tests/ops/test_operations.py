import pytest
from aiohttp import web
from lastgood.core.errors import BadInput, NotFound, Refused
from lastgood.core.model.evidence import Tally
from lastgood.core.store import keys
from lastgood.ops import register, report, rollout

from ..support import documents
from ..support.documents import canary
from ..support.upstream import lax
from ..support.waiting import until


async def test_a_changed_release_is_refused_and_nothing_beside_it_is_applied(idle_system):
    system = idle_system
    await system.apply(releases=[documents.release("v1")])

    with pytest.raises(Refused, match="v1 is already registered with other content"):
        await system.apply(
            policies=[documents.policy()],
            releases=[documents.release("v2"), documents.release("v1", pins={"app": "2"})],
        )

    assert list(await system.store.catalog.digests("guard")) == ["v1"]
    assert await system.store.services.names() == []


async def test_applying_the_same_files_again_changes_nothing(idle_system):
    files = {"policies": [documents.policy()], "releases": [documents.release("v1")]}
    await idle_system.apply(**files)

    outcome = await idle_system.apply(**files)

    assert outcome.message.count("is unchanged") == 2
    assert await idle_system.actions() == ["apply", "apply"]


async def test_two_versions_of_one_thing_in_one_apply_are_refused(idle_system):
    with pytest.raises(BadInput, match="the policy of guard is given twice"):
        await idle_system.apply(policies=[documents.policy(), documents.policy(owner="x")])


async def test_only_the_first_stable_release_is_adopted(idle_system):
    await idle_system.service()
    await idle_system.release("v2")

    with pytest.raises(Refused, match="already has a stable release, v1"):
        await register.adopt(idle_system.ops, "guard", "v2")
    with pytest.raises(NotFound, match="did you mean 'guard'"):
        await register.adopt(idle_system.ops, "gaurd", "v2")


async def test_start_names_everything_that_mirroring_lacks(idle_system):
    await idle_system.service(manifest={"shadow_upstream": None})
    url = "http://127.0.0.1:1"  # A port that was free a moment ago may have been taken since.
    rule = {"path": "$.score", "thresholds": {"allow": 0, "deny": 0.5}}
    await idle_system.apply(releases=[documents.release("v2", url, verdict=rule)])

    with pytest.raises(Refused) as refusal:
        await rollout.start(idle_system.ops, "guard", "v2")

    assert str(refusal.value).splitlines()[1:] == [
        "- v1 has no shadow_upstream, and traffic is mirrored to both releases",
        "- v2 gives the verdict 'deny', which the policy does not list",
        f"- v2's upstream, {url}, cannot be reached: connection refused",
        f"- v2's shadow_upstream, {url}/shadow, cannot be reached: connection refused",
    ]
    assert (await idle_system.status()).state == "idle"


async def test_one_rollout_at_a_time_and_abort_does_not_condemn(idle_system):
    system = idle_system
    await system.service()
    await system.roll_out("v2")
    with pytest.raises(Refused, match="v2 is still rolling out"):
        await system.roll_out("v3")

    await rollout.abort(system.ops, "guard", "wrong day")

    assert (await system.status()).reason == "v2 aborted by tester: wrong day"
    await rollout.start(system.ops, "guard", "v2")
    assert {d.actor for d in await report.history(system.ops, "guard")} == {"tester"}


async def test_a_missing_secret_is_named_at_the_start_and_in_the_status(system, monkeypatch):
    monkeypatch.setenv("LASTGOOD_CLIENT_KEYS", "a-client-key")
    server = await system.upstream()
    await system.service(credentials={"NEW": [server.url]})
    await system.apply(releases=[documents.release("v2", server.url, credential="NEW")])

    started = await rollout.start(system.ops, "guard", "v2")
    await system.in_step()
    await system.ask(headers={"X-Api-Key": "a-client-key"})

    assert "LASTGOOD_SECRET_NEW is not set, and v2 needs it" in started.message
    assert "shadow lacks LASTGOOD_SECRET_NEW" in (await system.counted(1)).warning


async def test_a_rollout_keeps_the_policy_that_it_started_with(system):
    await system.service(stages=canary(100))
    await system.roll_out("v2")

    await system.apply(policies=[documents.policy(routes=["POST /other"], stages=canary(1))])
    await system.in_step()

    assert await system.who_serves(10) == {"v2": 10}


async def test_approval_is_refused_unless_asked_for_and_never_passes_a_breach(system, monkeypatch):
    monkeypatch.setattr("lastgood.canary.controller.advance", lambda _: None)
    await system.service()
    await system.roll_out("v2", lax)
    with pytest.raises(Refused, match="not waiting for approval"):
        await rollout.approve(system.ops, "guard")

    async with system.traffic():
        await system.status_when(lambda s: any(row.result == "breach" for row in s.checks))

    with pytest.raises(Refused, match="weakening overall is breached"):
        await rollout.approve(system.ops, "guard", early=True)


async def test_requests_that_both_releases_reject_do_not_lower_coverage(system):
    def strict(call):
        return web.Response(status=400)

    await system.service(strict)
    await system.roll_out("v2", strict)
    await system.who_serves(5)

    assert (await system.counted(5)).coverage.compared == 5


async def test_a_service_that_cannot_be_judged_does_not_stop_the_others(system):
    await system.store.redis.hset(keys.service("a-broken-one", "state"), "rollout", "not JSON")
    await system.store.redis.sadd(keys.SERVICES, "a-broken-one")
    await system.service(stages=[{"shadow": 100, "for": 0, "deadline": 0}])
    await system.roll_out("v2")

    assert "undecided" in (await system.status_when(lambda s: s.hold)).hold


async def test_the_estimate_of_users_exposed_never_passes_their_requests(system):
    await system.service(stages=canary(50))
    await system.roll_out("v2")
    tally = Tally(exposed_requests=2, exposed_units={"a", "b", "c"})

    await system.store.ledger.commit((await system.status()).rollout, "a-gateway", 0, tally)

    assert dict((await system.status()).exposed) == {"requests": 2, "users": 2}


async def test_nothing_of_an_earlier_rollout_is_kept_for_long(system):
    await system.service(stages=canary(50), checks={"weakening": False})
    await system.roll_out("v2", lambda _: "allow")
    redis, earlier = system.store.redis, (await system.status()).rollout
    await system.who_serves(30)
    await system.counted(30)
    await until(lambda: redis.keys(f"*{earlier}:samples*"))

    await rollout.abort(system.ops, "guard")
    await system.roll_out("v3")
    await redis.delete(keys.rollout(earlier, "ledger"))  # As it will have expired.
    await system.store.ledger.commit(earlier, "late", 0, Tally(exposed_requests=1))

    lifetimes = {key: await redis.ttl(key) for key in await redis.keys(f"*{earlier}*")}
    del lifetimes[keys.rollout(earlier, "retired").encode()]
    assert 0 < min(lifetimes.values()) <= max(lifetimes.values()) <= 180
