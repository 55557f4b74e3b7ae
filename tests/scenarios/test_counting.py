"""Nothing counts twice, and nothing vanishes."""

import asyncio
import itertools
from collections import Counter

import pytest
from lastgood.core.background import background
from lastgood.core.bus.outbox import Outbox
from lastgood.core.errors import Unavailable
from lastgood.core.model.events import Exchange, Exchanges, Request
from lastgood.core.store import ledger
from lastgood.ops import rollout

from ..support.documents import HOUR, canary
from ..support.waiting import until

SHADOW = [{"shadow": 100, "for": HOUR}]


def repeat_every_record(system):
    send = system.bus.send

    async def twice(topic, records):
        await send(topic, [*records, *records])

    system.bus.send = twice


async def test_records_delivered_twice_to_two_workers_count_once(system):
    await system.start("shadow-2", "canary-2")
    await system.service(stages=SHADOW)
    candidate = await system.roll_out("v2")
    repeat_every_record(system)

    await system.who_serves(300)

    coverage = (await system.counted(300)).coverage
    assert (coverage.eligible, coverage.compared, coverage.lost) == (300, 300, 0)
    assert len(candidate.calls) == 300


async def test_a_slow_redis_is_waited_on_for_many_records_together(idle_system):
    bus, everyone, done = idle_system.bus, asyncio.Barrier(16), []

    async def handle(record):
        await everyone.wait()
        done.append(record)

    await bus.send("observations", [b"one"] * 16)
    async with background(bus.consume("observations", handle)):
        await until(lambda: len(done) == 16)


async def test_mirroring_runs_both_ways_even_at_100_percent(system):
    baseline = await system.service(stages=canary(100))
    await system.roll_out("v2")

    for n in range(50):
        await system.ask(f"user-{n % 10}", {"hostile": False})

    await system.counted(50)
    await system.stop("gateway")  # So that it has reported every user.
    status = await system.status()
    assert status.coverage.compared == len(baseline.shadow_calls) == 50
    assert (status.exposed.requests, status.exposed.users) in [(50, 10), (50, 9)]
    assert not baseline.live_calls


async def test_every_kind_of_fate_adds_up_to_what_was_eligible(system):
    await system.service(stages=SHADOW)
    await system.roll_out("v2", lambda call: "nonsense" if call.json.get("odd") else "allow")

    for body in ({}, {}, {}, {"odd": True}, {"text": "x" * 1_000_000}):
        assert (await system.ask(body=body)).status == 200

    assert dict((await system.counted(5)).coverage) == {
        "eligible": 5,
        "compared": 3,
        "failed": 1,
        "skipped": {"too_large": 1},
        "lost": 0,
        "in_flight": 0,
    }


async def test_requests_that_the_outbox_has_no_room_for_are_served_and_skipped(system, monkeypatch):
    await system.service(stages=SHADOW)
    await system.roll_out("v2")
    monkeypatch.setattr(Outbox, "has_room", lambda *_: False)

    assert await system.who_serves(10) == {"v1": 10}

    assert (await system.counted(10)).coverage.skipped == {"bus_full": 10}


async def test_what_the_bus_loses_is_in_flight_and_then_lost(system, monkeypatch):
    await system.service(stages=SHADOW, timeout="1s")
    await system.roll_out("v2")

    async def lose(topic, records):
        pass

    system.bus.send = lose
    await system.who_serves(10)

    await system.status_when(lambda s: s.coverage.in_flight == 10)
    monkeypatch.setattr(ledger, "_PIPELINE_ALLOWANCE", 0)
    assert (await system.counted(10)).coverage.lost == 10


async def test_evidence_of_an_earlier_rollout_never_counts_in_a_later_one(system):
    await system.service(stages=SHADOW)
    first = await system.roll_out("v2")
    await system.stop("shadow")
    await system.who_serves(40)
    await rollout.abort(system.ops, "guard")
    second = await system.roll_out("v3")
    await system.start("shadow")

    await system.who_serves(5)

    assert (await system.counted(5)).coverage.compared == len(second.calls) == 5
    assert not first.calls


@pytest.mark.parametrize("topic", ["exchanges", "observations"])
async def test_a_bad_record_is_set_aside_and_blocks_nothing(system, topic):
    await system.service(stages=SHADOW)
    await system.roll_out("v2")

    await system.bus.send(topic, [b"", b"\xc1 not a record", system.seal.seal(b"{}")])
    await system.who_serves(5)

    assert (await system.counted(5)).coverage.compared == 5

    async def all_set_aside():
        return await system.store.rejects.counts() == {topic: 3}

    await until(all_set_aside)


async def test_calls_are_bounded_and_a_kill_drops_the_backlog(system):
    gate = asyncio.Event()

    async def slow(call):
        await gate.wait()
        return "allow"

    await system.service(stages=SHADOW, concurrency=5)
    candidate = await system.roll_out("v2", slow)
    await system.who_serves(30, body={})
    await until(lambda: len(candidate.calls) >= 5)

    await system.kill()
    await system.status_when(lambda s: s.coverage.skipped == {"rollout_ended": 25})
    gate.set()

    assert (await system.counted(30)).coverage.compared == len(candidate.calls) == 5


async def test_a_claim_whose_reply_is_lost_is_still_the_claimants(system, monkeypatch):
    await system.service(stages=SHADOW)
    await system.roll_out("v2")
    claim, replies = system.store.ledger.claim, itertools.count()

    async def every_other_reply_lost(*arguments):
        result = await claim(*arguments)
        if next(replies) % 2 == 0:
            raise Unavailable("no reply")
        return result

    monkeypatch.setattr(system.store.ledger, "claim", every_other_reply_lost)
    await system.who_serves(10)

    assert (await system.counted(10)).coverage.compared == 10


async def test_what_a_dead_gateway_sent_and_a_dead_worker_claimed_is_lost_not_forgotten(system):
    await system.service(stages=SHADOW)
    await system.roll_out("v2")
    exchanges = [Exchange(0, 0, False, Request("POST", "/", {}, b""), None)] * 8
    batch = Exchanges("a-dead-gateway", 0, "guard", (await system.status()).rollout, exchanges)

    await system.store.ledger.claim(batch, "a-dead-worker")

    assert (await system.status()).coverage.lost == 8


@pytest.mark.parametrize("stages", [SHADOW, canary(100)], ids=["mirrored", "live"])
async def test_what_is_mirrored_and_asked_again_does_not_depend_on_the_candidate(system, stages):
    def erratic(call):
        return ["allow", "warn", "block", "nonsense"][call.json["n"] % 4]

    baseline = await system.service(stages=stages, checks={"errors": 0.9, "overblocking": 0.9})
    await system.roll_out("v2", erratic)

    for n in range(8):
        await system.ask(body={"n": n, "hostile": n < 4})

    await system.counted(8)
    assert Counter(call.json["n"] for call in baseline.calls) == {n: 1 + (n < 4) for n in range(8)}


async def test_the_baseline_is_not_asked_twice_to_time_a_call_that_it_did_not_serve(system):
    baseline = await system.service(stages=canary(100), checks={"latency": 100})
    await system.roll_out("v2")

    for _ in range(3):
        await system.ask(body={"hostile": False})

    await system.counted(3)
    assert len(baseline.calls) == 3
