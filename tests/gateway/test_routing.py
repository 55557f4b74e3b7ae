import pytest
from aiohttp import web
from lastgood.core.bus import outbox
from lastgood.core.store import keys
from lastgood.ops import rollout

from ..support.documents import HOUR, canary
from ..support.upstream import lax
from ..support.waiting import until

USERS = [f"user-{n}" for n in range(80)]


async def on_candidate(system, **options):
    answers = {user: await system.ask(user, **options) for user in USERS}
    return {
        user for user, answer in answers.items() if answer.headers["X-Lastgood-Release"] != "v1"
    }


@pytest.fixture
async def gateway_alone(idle_system):
    await idle_system.start("gateway")
    return idle_system


async def test_users_keep_their_release_and_a_higher_percent_only_adds_users(gateway_alone):
    system = gateway_alone
    await system.start("gateway-2")
    await system.service(stages=[*canary(20), *canary(60)])
    await system.roll_out("v2")

    few = await on_candidate(system)
    assert await on_candidate(system, via="gateway-2") == few
    await rollout.approve(system.ops, "guard", early=True)
    await system.in_step()

    assert set() < few < await on_candidate(system) < set(USERS)


async def test_each_rollout_draws_its_users_anew(gateway_alone):
    system = gateway_alone
    await system.service(stages=canary(50))
    await system.roll_out("v2")
    first = await on_candidate(system)
    await rollout.abort(system.ops, "guard")
    await system.roll_out("v3")

    assert await on_candidate(system) != first


async def test_other_routes_and_requests_without_a_unit_stay_on_stable(system):
    await system.service(lambda _: "allow", stages=canary(100))
    candidate = await system.roll_out("v2")

    for path, headers in (("/v1/check", {}), ("/v1/other", {"X-User-Id": "a"})):
        url = f"{system.urls['gateway']}/guard{path}"
        async with system.http.post(url, json={}, headers=headers) as answer:
            assert answer.headers["X-Lastgood-Release"] == "v1"

    assert (await system.counted(1)).coverage.eligible == 1
    assert not candidate.live_calls


async def test_the_manifest_is_applied_to_live_and_mirrored_calls_alike(system):
    stable = await system.service(manifest={"request": {"set": {"model": "old", "seed": 1}}})
    candidate = await system.roll_out(
        "v2",
        request={"set": {"model": "new"}, "system_prompt": "p.md"},
        files={"p.md": "Sei höflich.".encode("utf-8-sig")},
    )

    await system.ask(body={"model": "the client's"})
    await until(lambda: candidate.calls)

    assert stable.calls[0].json == {"model": "old", "seed": 1}
    assert candidate.calls[0].json == {"model": "new", "system_prompt": "Sei höflich."}
    assert (await system.ask(body=["not an object"])).status == 400


async def test_mirrored_calls_are_marked_and_carry_no_credential(system):
    stable = await system.service(mirror_headers=["X-Tenant"])
    candidate = await system.roll_out("v2")
    headers = {
        **dict.fromkeys(("Authorization", "Cookie", "X-Api-Key", "X-Acme-Pass"), "secret"),
        "X-Tenant": "acme",
        "X-Lastgood-Shadow": "forged",
        "X-Lastgood-Release": "v2",
    }

    url = f"{system.urls['gateway']}/guard/v1/check?api_key=secret&mode=fast"
    async with system.http.post(url, json={}, headers=headers):
        [mirrored], [live] = await until(lambda: candidate.calls), stable.calls

    assert (live.headers["Authorization"], live.request.query["api_key"]) == ("secret", "secret")
    assert not [name for name in live.headers if name.startswith("X-Lastgood")]
    assert mirrored.request.raw_path == "/shadow/v1/check?mode=fast"
    assert (mirrored.headers["X-Lastgood-Shadow"], mirrored.headers["X-Tenant"]) == ("1", "acme")
    assert "secret" not in mirrored.headers.values()


async def test_callers_that_the_stable_release_turns_away_are_not_mirrored(system):
    await system.service(lambda _: web.Response(status=401))
    candidate = await system.roll_out("v2")

    assert (await system.ask()).status == 401

    assert (await system.counted(1)).coverage.skipped == {"unauthorized": 1}
    assert not candidate.calls


async def test_a_shadow_stage_mirrors_only_its_percentage(system, monkeypatch):
    monkeypatch.setattr(outbox, "_DRAIN_SECONDS", 60)
    await system.service(lax, stages=[{"shadow": 25, "for": HOUR}])
    candidate = await system.roll_out("v2", lax)

    await system.who_serves(240)
    await system.stop("gateway")

    assert 24 < (await system.counted(1)).coverage.compared == len(candidate.calls) < 102


async def test_one_service_can_be_served_at_the_root(idle_system):
    await idle_system.start("gateway", only="guard")
    await idle_system.service()

    async with idle_system.http.post(f"{idle_system.urls['gateway']}/v1/check", json={}) as answer:
        assert await answer.json() == {"verdict": "allow"}


async def test_an_unknown_service_is_a_404_problem(gateway_alone):
    answer = await gateway_alone.ask(service="nobody")

    assert (answer.status, answer.content_type) == (404, "application/problem+json")


@pytest.mark.parametrize(
    ("key", "damage"),
    [("state", ("HSET", "from_a_later_version", "1")), ("releases", ("HDEL", "v2"))],
    ids=["a field that it does not know", "a release that Redis lost"],
)
async def test_routing_that_cannot_be_read_stops_neither_that_service_nor_the_others(
    gateway_alone, key, damage
):
    system, redis = gateway_alone, gateway_alone.store.redis
    await system.service(stages=canary(100))
    await system.roll_out("v2")
    command, *arguments = damage

    await redis.execute_command(command, keys.service("guard", key), *arguments)
    await redis.hincrby(keys.service("guard", "state"), "revision")
    await system.service(service="other")

    assert await system.who_serves(3) == await system.who_serves(3, service="other") == {"v1": 3}
