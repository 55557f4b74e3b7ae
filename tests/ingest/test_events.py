import asyncio
import json
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from lastgood.ops import rollout

from ..support.console import post
from ..support.documents import HOUR, canary
from ..support.processes import program
from ..support.upstream import lax
from ..support.waiting import until

SHADOW = [{"shadow": 100, "for": HOUR}]


def event(release="v1", age=0, path="/v1/check", **fields):
    return {
        "id": uuid.uuid4().hex,
        "service": "guard",
        "time": (datetime.now(UTC) - timedelta(seconds=age)).isoformat(),
        "request": {"path": path, "headers": {"Authorization": "mine"}, "body": {"hostile": True}},
        "answer": {"release": release, "status": 200, "seconds": 0.1, "body": {"verdict": "block"}},
    } | fields


@pytest.fixture
async def system(idle_system):
    await idle_system.start("console", "shadow", "canary")
    return idle_system


async def test_posted_events_alone_roll_back_a_bad_release(system):
    await system.service()
    candidate = await system.roll_out("v2", lax)

    answer = await post(system, "events", [event() for _ in range(40)])

    assert answer == (202, {"accepted": 40, "ignored": {}})
    status = await system.ended()
    assert (status.state, status.gateways) == ("rolled_back", ())
    assert "Authorization" not in candidate.calls[0].headers


async def test_an_array_that_queues_at_the_candidate_does_not_make_it_slow(system):
    turn = asyncio.Lock()

    async def one_at_a_time(call):
        async with turn:
            await asyncio.sleep(0.01)
        return "block"

    await system.service(stages=SHADOW, checks={"latency": 1.25})
    await system.roll_out("v2", one_at_a_time)
    began = datetime.now(UTC)
    events = [event(time=began.isoformat()) for _ in range(150)]
    await until(lambda: datetime.now(UTC) - began > timedelta(seconds=1))  # The app saves them up.

    await post(system, "events", events)

    assert (await system.counted(150)).coverage.compared == 150
    assert {row.n for row in (await system.status()).checks if row.check == "latency"} == {0}


async def test_an_event_sent_again_counts_once(system):
    baseline = await system.service(stages=canary(10))
    await system.roll_out("v2")
    served = event("v2", unit="a-user")

    await post(system, "events", [served, served])
    assert await post(system, "events", served) == (
        202,
        {"accepted": 0, "ignored": {"duplicate": 1}},
    )

    status = await system.status_when(lambda s: s.coverage.compared and s.exposed.users)
    assert status.coverage.eligible == status.coverage.compared == status.exposed.requests == 1
    assert len(baseline.shadow_calls) == 2


async def test_events_that_are_not_this_rollouts_evidence_are_ignored_with_a_reason(system):
    await system.service(stages=SHADOW)
    await system.roll_out("v2")
    earlier = event("v2")
    await rollout.abort(system.ops, "guard")
    await rollout.start(system.ops, "guard", "v2")
    await system.in_step()

    _, receipt = await post(system, "events", [earlier, event("v0"), event(path="/elsewhere")])

    assert receipt == {
        "accepted": 0,
        "ignored": {"too_old": 1, "other_release": 1, "other_route": 1},
    }


async def test_one_bad_event_refuses_its_batch_and_names_the_cause(system):
    await system.service(stages=SHADOW)
    await system.roll_out("v2")
    good = event()

    for change, status, detail in [
        ({"request": {"path": "/v1/check", "url": "x"}}, 422, "unknown field `url` - at `$[1]"),
        ({"path": "http://127.0.0.1:1/v1/check"}, 422, "$[1].request.path"),
        ({"path": "/v1/check\n"}, 422, "$[1].request.path"),
        ({"path": "/%2e%2e/v1/check"}, 422, "'..' segment"),
        ({"request": {"path": "/v1/check", "headers": {"Accept": "a\r\nb"}}}, 422, "headers"),
        ({"time": "2030-01-01T00:00:00"}, 422, "timezone"),
        ({"age": -3600}, 422, "in the future"),
        ({"version": 2}, 422, "$[1].version"),
        ({"service": "nobody"}, 404, "no service 'nobody'"),
    ]:
        answered, problem = await post(system, "events", [good, event(**change)])

        assert (answered, detail in problem["detail"]) == (status, True), problem
    assert await post(system, "events", good) == (202, {"accepted": 1, "ignored": {}})


@pytest.mark.parametrize("transport", ["kafka"])
async def test_kcat_publishes_an_event_that_is_counted_where_the_policy_allows(system):
    kcat = program("kcat")
    await system.service(stages=SHADOW, plain_events=True)
    await system.service(service="private", stages=SHADOW)
    for service in ("guard", "private"):
        await system.roll_out("v2", service=service)
    lines = ["not JSON", json.dumps(event(service="private")), json.dumps(event())]

    publisher = await asyncio.create_subprocess_exec(
        *(kcat, "-P", "-b", system.kafka.brokers, "-t", system.kafka.name("events"), "-p", "0"),
        stdin=asyncio.subprocess.PIPE,
    )
    await publisher.communicate("\n".join(lines).encode())

    async def two_are_set_aside():
        return await system.store.rejects.counts() == {"events": 2}

    await until(two_are_set_aside)
    assert (await system.counted(1)).coverage.compared == 1
    assert (await system.status("private")).coverage.eligible == 0


async def test_one_user_named_only_in_the_requests_is_capped_too(system):
    await system.service(stages=SHADOW)
    await system.roll_out("v2", lax)
    request = {"path": "/v1/check", "headers": {"X-User-Id": "one"}, "body": {"hostile": True}}

    await post(system, "events", [event(request=request) for _ in range(60)])

    status = await system.counted(60)
    assert [row.n <= 2 for row in status.checks if row.check == "weakening"] == [True]
