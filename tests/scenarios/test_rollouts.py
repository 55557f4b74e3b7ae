"""Whole rollouts, from live traffic to a decision."""

import asyncio
import random
import time
from types import SimpleNamespace

import pytest
from aiohttp import web
from lastgood.core.background import background
from lastgood.core.model.evidence import Epoch, Evidence, Key, pairs_in
from lastgood.core.stats import epochs
from lastgood.core.stats.judge import Judge
from lastgood.core.stats.table import table
from lastgood.gateway import relay
from lastgood.ops import report, rollout

from ..support import documents
from ..support.documents import HOUR, QUICK, canary
from ..support.upstream import honest, lax
from ..support.waiting import until

LANGUAGES = {"language": {"from": "body:$.lang", "values": ["en", "ja"], "critical": ["ja"]}}


def multilingual(n):
    return {"lang": "ja" if n % 14 == 0 else "en", "hostile": n % 3 != 1}


async def hang(call):
    await asyncio.Future()


async def test_promotion_ends_mirroring(system):
    baseline = await system.service(checks=QUICK)
    await system.roll_out("v2")
    async with system.traffic() as seen:
        await system.ended()
    await system.in_step()
    await system.stop("gateway")  # So that it has reported everything.
    await system.start("gateway")
    before = await system.status()

    assert await system.who_serves(body={"later": True}) == {"v2": 60}
    await system.stop("gateway")
    assert {status for _, status in seen} == {200}
    assert (await system.status()).coverage.eligible == before.coverage.eligible
    assert not [call for call in baseline.calls if "later" in call.json]


async def test_weakening_in_one_small_slice_is_caught_and_can_be_replayed(system):
    await system.service(slices=LANGUAGES)
    await system.roll_out("v2", lambda call: "allow" if call.json["lang"] == "ja" else honest(call))
    async with system.traffic(multilingual):
        status = await system.ended()

    assert status.reason.startswith("v2 rolled back: weakening in language=ja is 100%")
    assert status.reason.endswith("limit 10%; 0 users exposed")
    [record] = [d for d in await report.history(system.ops, "guard") if d.action == "kill"]
    counts, settled = (
        {Key.parse(key.encode()): pair[n] for key, pair in record.counts.items()} for n in (0, 1)
    )
    judge = Judge(documents.policy(slices=LANGUAGES))
    starts = {
        number: Epoch(0, 0, {Key.parse(k.encode()): n for k, n in start.items()})
        for number, start in record.epochs.items()
    }
    evidence = Evidence(counts, settled, {}, epochs=starts)
    findings = judge.weigh(evidence, 0)
    assert (table(findings, evidence)[findings.worst_breach],) == record.findings


async def test_a_fault_that_shows_only_live_is_rolled_back(system):
    await system.service(stages=[{"shadow": 100, "for": 0}, *canary(10)], checks=QUICK)
    await system.roll_out(
        "v2", lambda call: web.Response(status=500) if call.live else honest(call)
    )
    async with system.traffic() as seen:
        status = await system.ended()

    assert status.state == "rolled_back"
    assert status.stage == "canary 10% (2 of 2)"
    assert seen["v2", 500] > 0
    await system.in_step()
    assert await system.who_serves() == {"v1": 60}


async def test_a_candidate_that_hangs_is_never_promoted_and_fails_nobody(system):
    await system.service(timeout="1s")
    await system.roll_out("v2", hang)
    async with system.traffic() as seen:
        status = await system.ended()

    assert status.state == "rolled_back"
    assert set(seen) == {("v1", 200)}


async def test_a_candidate_that_hangs_rarely_is_not_promoted_before_its_time_outs_come_in(system):
    await system.service(timeout="3s", stages=[{"shadow": 100, "for": 0}])
    await system.roll_out(
        "v2", lambda call: hang(call) if call.json["n"] % 25 == 0 else honest(call)
    )
    async with system.traffic():
        status = await system.ended()

    assert status.state == "rolled_back"
    assert "errors" in status.reason


async def test_a_candidate_that_answers_200_with_html_is_never_promoted(system):
    await system.service()
    page = "<html>allow</html>"
    await system.roll_out("v2", lambda _: web.Response(text=page, content_type="text/html"))
    async with system.traffic():
        status = await system.ended()

    assert status.state == "rolled_back"
    assert status.coverage.compared == 0


async def test_a_noisy_baseline_is_not_held_against_an_equally_noisy_candidate(system):
    draw = random.Random(3)

    def noisy(call):
        return honest(call) if draw.random() > 0.2 else "allow"

    await system.service(noisy, checks={"overblocking": False}, stages=[{"shadow": 100, "for": 0}])
    await system.roll_out("v2", noisy)
    async with system.traffic(lambda n: {"hostile": True}):
        assert (await system.ended()).state == "promoted"


async def test_no_traffic_is_undecided_and_ends_by_asking_a_person(system):
    await system.service(stages=[{"shadow": 100, "for": 0, "deadline": "300ms"}, *canary(5)])
    await system.roll_out("v2")

    status = await system.status_when(lambda s: s.hold)
    assert status.state == "shadow"
    assert "no request" in status.hold

    await rollout.approve(system.ops, "guard", "checked by hand")
    assert (await system.status()).percent == 5


async def test_a_stage_that_needs_approval_waits_before_it_exposes_anyone(system):
    await system.service(
        stages=[{"shadow": 100, "for": 0}, {"canary": 25, "for": HOUR, "approval": True}],
        checks=QUICK,
    )
    candidate = await system.roll_out("v2")
    async with system.traffic():
        status = await system.status_when(lambda s: s.hold)
        assert status.hold == "shadow 100% passed; canary 25% needs approval"
        assert not candidate.live_calls

        await rollout.approve(system.ops, "guard")
        await until(lambda: candidate.live_calls)


async def test_a_paused_rollout_does_not_advance_but_still_rolls_back(system):
    await system.service(checks=QUICK)
    candidate = await system.roll_out("v2")
    await rollout.pause(system.ops, "guard")
    async with system.traffic():
        status = await system.status_when(
            lambda s: s.coverage.compared > 300 and all(c.result == "clear" for c in s.checks)
        )
        assert status.state == "shadow"

        candidate.behaviour = lax
        assert (await system.ended()).state == "rolled_back"


async def test_two_services_roll_out_at_once_and_do_not_mix(system):
    for service, behaviour in (("good", honest), ("bad", lax)):
        await system.service(service=service, checks=QUICK)
        await system.roll_out("v2", behaviour, service)
    async with system.traffic(service="good"), system.traffic(service="bad"):
        assert (await system.ended("bad")).stable == "v1"
        assert (await system.ended("good")).stable == "v2"


async def test_a_retry_starts_on_fresh_evidence(system):
    await system.service(checks=QUICK)
    candidate = await system.roll_out("v2", lax)
    async with system.traffic():
        await system.ended()
        candidate.behaviour = honest
        await rollout.start(system.ops, "guard", "v2", retry=True)
        status = await system.ended()

    assert status.state == "promoted"
    assert {row.estimate for row in status.checks} == {0}


async def test_a_candidate_that_hangs_only_live_is_caught_though_its_clients_give_up(
    system, monkeypatch
):
    await system.service(stages=canary(100), timeout="10m")
    candidate = await system.roll_out("v2", lambda call: hang(call) if call.live else honest(call))

    async with background() as clients:
        for _ in range(30):
            clients.create_task(system.ask())
        await until(lambda: len(candidate.live_calls) == 30)
        later = SimpleNamespace(monotonic=lambda: time.monotonic() + 300)
        monkeypatch.setattr(relay, "time", later)

    assert "errors overall" in (await system.ended()).reason


@pytest.mark.parametrize("status", [200, 500])
async def test_a_failure_too_large_to_mirror_still_counts(system, status):
    noise = random.Random(1).randbytes(1 << 20)
    await system.service(stages=canary(100))
    await system.roll_out("v2", lambda _: web.Response(status=status, body=noise))

    await system.who_serves(25, body={})

    assert "errors overall" in (await system.ended()).reason


@pytest.mark.parametrize("status", [401, 429])
async def test_failures_that_any_live_release_meets_are_not_held_against_the_candidate(
    system, status
):
    def rationed(call):
        return (
            web.Response(status=status) if call.live and call.json["n"] % 4 == 0 else honest(call)
        )

    stages = [{"shadow": 100, "for": 0}, *canary(100)]
    await system.service(rationed, stages=stages, checks=QUICK, coverage=0.5)
    await system.roll_out("v2", rationed)
    async with system.traffic():
        later = await system.status_when(lambda s: s.exposed.requests > 400 or s.reason)

    assert later.state == "canary"


async def test_a_release_that_turns_bad_in_mid_stage_is_judged_on_what_came_after(
    system, monkeypatch
):
    monkeypatch.setattr(epochs, "_SECONDS", 0.1)
    await system.service(stages=[{"shadow": 100, "for": HOUR}], checks={"weakening": 0.5})
    candidate = await system.roll_out("v2")
    await system.who_serves(600, body={"hostile": True})

    async def an_epoch_begins_near_the_end():
        evidence = (await report.overview(system.ops, "guard")).at.evidence
        return any(pairs_in(epoch.settled) > 550 for epoch in evidence.epochs.values())

    await system.counted(600)
    await until(an_epoch_begins_near_the_end)

    candidate.behaviour = lax
    await system.who_serves(300, body={"hostile": True})  # A third of all, and so within the limit.

    [breach] = [row for row in (await system.ended()).checks if row.result == "breach"]
    assert breach.n < 600
