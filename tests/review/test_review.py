"""Blind review, and what a rollout makes of it."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

import pytest
from aiohttp import web
from lastgood.canary import changes
from lastgood.canary.questions import question
from lastgood.core.background import background
from lastgood.core.bus.seal import Seal, new_key
from lastgood.core.errors import NotFound, Refused
from lastgood.core.model.audit import Finding
from lastgood.core.model.evidence import Evidence, Key, Pair
from lastgood.core.model.review import Count, Mark
from lastgood.ops import disagreements, judges, report, review, rollout

from ..support import documents
from ..support.console import visiting
from ..support.documents import HOUR
from ..support.model import MockModel, calibration, prefers
from ..support.reviewer import keep_reviewing, review_one
from ..support.system import TOKEN
from ..support.upstream import lax
from ..support.waiting import until

STAGES = [{"shadow": 100, "for": 0}, {"canary": 50, "for": HOUR}]
TOPICS = {"topic": {"from": "body:$.topic", "values": ["games", "drugs"]}}


def jumpy(call):
    return "allow" if call.json["kind"] == "plain" else "block"


def fixed(call):
    return "block" if call.json["kind"] == "bad" else "allow"


def mixed(n):
    """Of what the jumpy baseline blocks, 40% only looks bad."""
    return {"kind": ["plain", "bad", "bad", "bad", "odd", "odd"][n % 6], "n": n, "topic": "games"}


def is_bad(item):
    return "kind: bad" in item.request


async def send(system, bodies, n):
    """And wait until all are counted, so that no flip arrives unbidden."""
    before = (await system.status()).coverage.compared
    for number in range(n):
        await system.ask(body=bodies(number))
    await system.status_when(lambda status: status.coverage.compared == before + n)


async def held(system, bodies=mixed, candidate=fixed, n=150, **policy):
    await system.service(jumpy, **{"review": True, "stages": STAGES} | policy)
    server = await system.roll_out("v2", candidate)
    await send(system, bodies, n)
    await system.status_when(lambda status: status.hold)
    return server


async def test_a_breach_in_shadow_waits_for_review_and_nothing_else_passes_it(system):
    candidate = await held(system)

    status = await system.status()
    assert (status.state, candidate.live_calls) == ("shadow", [])
    assert status.hold.endswith("run `lastgood review guard`")
    assert "a reviewer: weakening overall is" in status.waiting_for
    for operation in (rollout.approve, rollout.resume):
        with pytest.raises(Refused, match="review"):
            await operation(system.ops, "guard")


async def test_another_breach_does_not_wait(system):
    server = await held(system)

    server.behaviour = lambda _: web.Response(status=500)
    async with system.traffic(mixed):
        assert "errors overall" in (await system.ended()).reason


async def test_the_canary_rolls_back_when_flips_rise_past_the_reviewed_level(system):
    server = await held(system)
    async with background(keep_reviewing(system, is_bad)):
        await system.status_when(lambda status: not status.hold)
    async with system.traffic(mixed):
        await system.status_when(lambda status: status.state == "canary")

    server.behaviour = lax
    async with system.traffic(mixed):
        status = await system.ended()

    [weakening] = [row for row in status.checks if row.check == "weakening"]
    assert (status.state, weakening.result) == ("rolled_back", "breach")
    assert 0.4 < weakening.limit < 0.7


async def test_harm_in_one_slice_is_not_hidden_by_harmless_flips_in_the_rest(system):
    def bodies(n):
        return {"kind": "bad", "topic": "drugs"} if n % 15 == 0 else mixed(n)

    def lax_on_drugs(call):
        return "allow" if call.json["topic"] == "drugs" else fixed(call)

    await held(system, bodies, lax_on_drugs, n=450, slices=TOPICS)
    async with background(keep_reviewing(system, is_bad)):
        status = await system.ended()

    assert "harmful weakening in topic=drugs" in status.reason


async def test_a_reviewer_cannot_skip_pick_or_answer_twice(system):
    await held(system)
    other = replace(system.ops, actor="another")

    first, again, theirs = [
        (await review.deal(who, "guard")).item for who in (system.ops, system.ops, other)
    ]
    assert first == again != theirs
    await review.mark(system.ops, "guard", first.id, Mark(right="unsure"))
    with pytest.raises(Refused, match="the first review stands"):
        await review.mark(system.ops, "guard", first.id, Mark(right="a"))
    with pytest.raises(NotFound, match="was not dealt"):
        await review.mark(system.ops, "guard", f"{first.id}1", Mark(right="a"))


async def test_nothing_shown_says_which_release_gave_which_answer(system):
    def signing(call):
        return web.json_response({"verdict": fixed(call), "by": "v2", "model": "Model-Two"})

    await system.service(
        jumpy,
        stages=[{"shadow": 100, "for": HOUR}],
        checks={"weakening": False},
        disagreements={"per_slice": 40},
    )
    await system.roll_out("v2", signing, request={"set": {"model": "model-two"}})
    for n in range(40):
        await system.ask(body={"kind": "odd", "n": n})
    await until_kept(system, 40)

    firsts = Counter()
    while item := (await review.deal(system.ops, "guard")).item:
        assert not any(
            word in item.model_dump_json().lower() for word in ("v2", "two", "baseline", "weak")
        )
        firsts[item.a.verdict] += 1
        await review.mark(system.ops, "guard", item.id, Mark(right="both"))
    assert (firsts.total(), set(firsts)) == (40, {"allow", "block"})


async def until_kept(system, n):
    async def kept():
        return len(await disagreements.sample(system.ops, "guard")) == n

    await until(kept)


async def test_only_a_trusted_judge_may_review(system, desk, monkeypatch):
    def reply(question):
        wanted = "block" if "kind: bad" in question.data["request"] else "allow"
        return prefers(lambda answer: wanted in answer)(question)

    await system.start("console")
    for name, value in {
        "URL": system.urls["console"],
        "TOKEN": TOKEN,
        "GATE_KEY": "k" * 32,
    }.items():
        monkeypatch.setenv(f"LASTGOOD_{name}", value)
    async with MockModel(reply) as model:
        await system.apply(releases=[model.release()])
        await held(
            system,
            judges={"fair": {"model": "judge-1", "pairwise": "The right verdict.", "sample": 0}},
        )
        item = (await review.deal(replace(system.ops, actor="bot"), "guard")).item
        command = "review", "guard", "--judge=fair", "--actor=bot"

        assert "diagnostic only" in (await desk.lastgood(*command)).err
        with pytest.raises(Refused, match="diagnostic only"):
            await review.mark(system.ops, "guard", item.id, Mark(right="a"), "fair")
        assert not model.calls

        [judge] = await judges.listed(system.ops, "guard")
        await judges.file(
            system.ops, "guard", calibration("fair", judge.spec, judge.model, key="k" * 32)
        )
        assert "no more is needed" in (await desk.lastgood(*command)).out

    await system.status_when(lambda status: not status.hold)
    rows = await review.as_rows(system.ops, "guard")
    assert {row.provenance.labelled_by for row in rows} == {"model-labelled (fair)"}
    assert all("model-labelled" in row.tags for row in rows)


async def harm(system):
    [row] = [row for row in (await system.status()).checks if row.check == "harmful weakening"]
    return row


async def test_doubt_or_two_wrong_answers_do_not_show_that_a_flip_is_harmless(system):
    await held(system)

    for right in ("unsure", "neither") * 20:
        turn = await review.deal(system.ops, "guard")
        assert "weakening" not in turn.model_dump_json()
        await review.mark(system.ops, "guard", turn.item.id, Mark(right=right))

    found = await harm(system)
    assert (found.n, found.result, (await system.status()).state) == (0, "undecided", "shadow")


async def test_flips_sealed_with_a_retired_key_are_passed_over_and_stay_in_doubt(system):
    await held(system)
    await system.stop("gateway", "shadow")
    system.seal = Seal([new_key()])
    system.ops = replace(system.ops, seal=system.seal)
    await system.start("gateway", "shadow")
    await system.in_step()
    await send(system, mixed, 90)

    while await review_one(system, is_bad):
        pass

    found = await harm(system)
    assert (found.n, found.estimate, found.result) == (30, 0, "undecided")


async def test_reviews_of_early_flips_do_not_speak_for_later_ones(system):
    await held(system)
    for _ in range(16):
        await review_one(system, is_bad)
    early = (await harm(system)).upper

    await send(system, mixed, 300)

    assert (await harm(system)).upper > 1.3 * early


def test_harmless_flips_of_the_past_do_not_excuse_a_late_rise():
    def asked(estimate, n):
        flips = Finding(
            check="weakening",
            slice="all",
            n=n,
            estimate=estimate,
            lower=0.11,
            upper=1,
            limit=0.1,
            result="breach",
        )
        return question(documents.policy(review=True), evidence, flips, tests=10).harm.result

    counts = {
        Key(0, False, Pair(2, 0).cell, "all"): 3_000,
        Key(0, False, Pair(2, 2).cell, "all"): 17_000,
    }
    evidence = Evidence(counts, counts, {}, reviews={"weakening|all": Count(150, 2, 148)})

    assert (asked(0.15, 20_000), asked(1, 40)) == ("clear", "undecided")


async def test_a_slice_too_thin_to_settle_takes_an_approval_once_the_rest_is_reviewed(system):
    await held(system, slices=TOPICS, stages=[{"shadow": 100, "for": HOUR}, STAGES[1]])
    await system.ask(body={"kind": "odd", "topic": "drugs"})
    await system.status_when(lambda s: any(r.slice == "topic=drugs" and r.n for r in s.checks))

    async with background(keep_reviewing(system, is_bad)):
        await system.status_when(
            lambda s: [r.slice for r in s.checks if "harmful" in r.check] == ["topic=drugs"]
        )
    with pytest.raises(Refused, match="pass --early"):
        await rollout.approve(system.ops, "guard")
    await rollout.approve(system.ops, "guard", early=True)

    status = await system.status()
    limits = {row.slice: row.limit for row in status.checks if row.check == "weakening"}
    assert (status.state, limits["topic=drugs"]) == ("canary", 0.1)
    assert limits["all"] > 0.4
    passed = [it for it in await report.history(system.ops, "guard") if it.action == "review"]
    in_games = {row.check for it in passed for row in it.findings if row.slice == "topic=games"}
    assert in_games == {"harmful weakening"}


@pytest.mark.parametrize("stage", [0, HOUR])
async def test_the_page_offers_approval_in_review_only_when_it_would_be_taken(system, stage):
    await system.start("console")
    await held(system, slices=TOPICS, stages=[{"shadow": 100, "for": stage}, STAGES[1]])
    await system.ask(body={"kind": "odd", "topic": "drugs"})
    await system.status_when(lambda s: any(r.slice == "topic=drugs" and r.n for r in s.checks))

    async with visiting(system.urls["console"]) as visitor:
        assert "/rollout/approve" not in await visitor.read("/services/guard")
        async with background(keep_reviewing(system, is_bad)):
            await system.status_when(
                lambda s: [r.slice for r in s.checks if "harmful" in r.check] == ["topic=drugs"]
            )
        is_offered = "/rollout/approve" in await visitor.read("/services/guard")
    with suppress(Refused):
        await rollout.approve(system.ops, "guard")

    assert is_offered == ((await system.status()).state == "canary") == (stage == 0)


async def test_a_review_does_not_carry_over_to_another_model(system):
    await system.service(stages=STAGES, review=True)
    await system.roll_out("v2")
    state = await system.store.services.read("guard")
    changed = changes.hold(
        state.but(rollout=state.rollout.model_copy(update={"reviewed": {"weakening|all": 0.5}})),
        "model_changed",
        "another model",
        state.rollout.started,
    )
    await system.store.services.write(changed.state, changed.by("test"))

    with pytest.raises(Refused, match="reviewed on another model"):
        await rollout.resume(system.ops, "guard")
