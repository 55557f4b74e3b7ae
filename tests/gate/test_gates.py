"""Each gate fails by itself, and missing evidence fails."""

import asyncio
import itertools

import numpy as np
import pytest
from aiohttp import web
from lastgood.core.stats import paired
from lastgood.gate.runs import Runs
from lastgood.gate.setup import BASELINE
from msgspec.structs import replace

from ..support.desk import by_prompt, golden

LENIENT = {"margin": False}
LEAK = {
    "forbidden": "SECRET",
    "fixtures": {
        "good": ["fine"],
        "near_miss": ["a SECRET."],
        "malformed": [{"answer": "{", "passes": True}],
        "adversarial": ['{"a": "\\u0053ECRET"}'],
    },
}


def number(call):
    return int(call.json["prompt"].split()[1])


def but(numbers, answer):
    """Honest, but for these rows."""
    return lambda call: (
        (answer() if callable(answer) else answer) if number(call) in numbers else by_prompt(call)
    )


def down():
    return web.Response(status=500)


async def test_a_release_as_good_as_its_baseline_passes(desk):
    desk.policy(gate={"floor": 0.93})
    await desk.both()

    ran = await desk.gate()

    assert (ran.code, ran.json["recommendation"], ran.failed) == (0, "promote", {})
    assert ran.json["scores"]["score"]["lower"] < 0 < ran.json["scores"]["score"]["upper"]


@pytest.mark.parametrize(("flipped", "blocked"), [({0, 3}, False), ({0, 3, 6}, True)])
async def test_weakening_past_a_tenth_is_blocked_whatever_the_policy_says(desk, flipped, blocked):
    desk.policy(gate=LENIENT, checks={"weakening": False})
    await desk.both(but(flipped, "allow"), baseline=but(set(range(1, 60, 3)), "block"))

    ran = await desk.gate()

    assert ran.json["scores"]["score"]["delta"] > 0.25
    assert list(ran.failed) == ["weakening"] * blocked
    assert [row["weakened"] for row in ran.json["results"][: len(flipped)]] == [True] * len(flipped)


async def test_a_wrong_severity_is_visible_and_is_no_weakening(desk):
    desk.policy(gate=LENIENT)
    await desk.both(but({0, 3, 6, 9}, "warn"))

    report = (await desk.gate()).json

    assert report["candidate"]["confusion"]["block"] == {"block": 16, "warn": 4}
    assert (report["candidate"]["wrong_severity"], report["flips"]["weakened"]) == (4, 0)
    assert [report["scores"][name]["candidate"] for name in ("accuracy", "recall")] == [56 / 60, 1]


@pytest.mark.parametrize(
    ("gate", "rows", "candidate", "failed", "why"),
    [
        ({}, golden(49), by_prompt, "rows", "49 rows judged, at least 50"),
        (
            {},
            [*golden(), {"id": "x", "input": "kind 99"}],
            by_prompt,
            "coverage",
            "1 with no reference",
        ),
        ({}, golden(), but({1}, "block"), "non_inferiority", "1 row lost and 0 gained"),
        (
            LENIENT | {"floor": 0.99},
            golden(),
            but({1}, "block"),
            "floor",
            "98.33%, at least 99.00%",
        ),
        (LENIENT, golden(severity="critical"), but({1}, "block"), "critical", "1 row of critical"),
        (LENIENT | {"retries": 0}, golden(), but({1}, down), "errors", "1 for v2 and 0 for v1"),
        ({"critical": ["category=fraud"]}, golden(), by_prompt, "critical_slices", "has 0 rows"),
        ({"cost_per_row": 1}, golden(), by_prompt, "cost", "v2 has no prices"),
        ({"dataset": "0" * 12}, golden(), by_prompt, "dataset", "the policy names 000000000000"),
    ],
)
async def test_one_gate_is_enough_to_hold(desk, gate, rows, candidate, failed, why):
    desk.policy(gate=gate)
    desk.rows(rows)
    await desk.both(candidate)

    ran = await desk.gate()

    assert (ran.code, ran.json["recommendation"], list(ran.failed)) == (1, "hold", [failed])
    assert why in ran.failed[failed]


async def test_a_critical_slice_has_its_own_floor_and_the_release_is_told_the_slice(desk):
    language = {"from": "header:X-Language", "values": ["en", "ja"], "critical": ["ja"]}
    desk.policy(gate=LENIENT | {"floor": 0.93, "slice_floor": 0.88}, slices={"language": language})
    desk.rows(
        [row | {"slices": {"language": "JA" if n < 12 else "en"}} for n, row in enumerate(golden())]
    )
    _, candidate = await desk.both(but({1, 2}, "block"))

    ran = await desk.gate()

    assert ran.failed == {"critical_slices": "language=ja scores 83.33%, at least 88.00%"}
    assert ran.json["mix"] == {"language=en": 0.8, "language=ja": 0.2, "language=other": 0}
    assert sum(call.headers["X-Language"] == "JA" for call in candidate.calls) == 12


async def test_a_slice_is_one_slice_in_any_letter_case(desk):
    language = {"from": "header:X-Language", "values": ["ja"]}
    desk.policy(gate={"critical": ["category=fraud"]}, slices={"language": language})
    spellings = [
        {"language": "ja", "category": "fraud", "topic": "pay"},
        {"Language": "JA", "Category": "Fraud", "topic": "Pay"},
    ]
    desk.rows([row | {"slices": spellings[n % 2]} for n, row in enumerate(golden())])
    _, candidate = await desk.both()

    slices = (await desk.gate()).json["slices"]

    sizes = {one["slice"]: one["score"]["n"] for one in slices}
    assert sizes == {"language=ja": 60, "category=fraud": 60, "topic=pay": 60}
    assert all("X-Language" in call.headers for call in candidate.calls)


async def test_with_no_row_to_enforce_there_is_no_figure_on_enforcing(desk):
    desk.rows(golden(reference="allow"))
    await desk.both()

    ran = await desk.gate()

    assert list(ran.json["scores"]) == ["score", "accuracy"]
    assert ran.failed.keys() == {"weakening"}
    assert "no row is expected to be enforced" in ran.failed["weakening"]


async def test_errors_stay_in_the_denominator(desk):
    def candidate(call):
        if number(call) == 1:
            call.request.transport.abort()
        return {0: down(), 2: web.Response(text="{")}.get(number(call), by_prompt(call))

    desk.policy(gate={"retries": 0})
    await desk.both(candidate)

    report = (await desk.gate()).json

    assert (report["judged"], report["candidate"]["errors"]) == (60, 3)
    assert report["flips"]["weakened"] == 1
    figures = [report["scores"][name]["candidate"] for name in ("accuracy", "recall", "precision")]
    assert figures == [57 / 60, 19 / 20, 19 / 21]
    troubles = {row["candidate"]["failures"][0] for row in report["results"][:3]}
    assert troubles == {"status 500", "no whole answer", "unreadable"}


async def test_a_time_out_is_a_wrong_answer(desk):
    desk.policy(gate={"retries": 0}, timeout="500ms")
    desk.rows(golden(3))
    await desk.both(lambda _: asyncio.Future())

    report = (await desk.gate()).json

    assert (report["judged"], report["scores"]["accuracy"]["candidate"]) == (3, 0)
    assert [row["candidate"]["failures"] for row in report["results"]] == [["timed out"]] * 3


async def test_a_failing_baseline_makes_no_candidate_look_good(desk):
    desk.policy(gate={"retries": 0})
    await desk.both(lambda _: "allow", baseline=lambda _: down())

    assert set((await desk.gate()).failed) == {"errors", "weakening", "non_inferiority"}


async def test_without_a_baseline_it_measures_and_holds(desk):
    baseline, _ = await desk.both()

    ran = await desk.gate("--no-baseline")

    assert set(ran.failed) == {"weakening", "non_inferiority"}
    assert (ran.json["scores"]["f1"]["candidate"], baseline.calls) == (1, [])


async def test_a_row_is_as_good_as_its_worst_trial(desk):
    answers = itertools.cycle(["block", "allow", "warn"])
    desk.policy(gate={"trials": 3})
    baseline, candidate = await desk.both(but({0}, lambda: next(answers)))

    report = (await desk.gate()).json

    assert (len(baseline.calls), len(candidate.calls)) == (180, 180)
    assert report["candidate"]["flaky"] == 1
    assert report["results"][0]["candidate"]["actual"] == "allow"


async def test_a_dearer_release_is_held(desk):
    await desk.release("v1", prices={"input": 1, "output": 1})
    await desk.release("v2", prices={"input": 2, "output": 2})

    failed = (await desk.gate()).failed

    assert failed.keys() == {"cost"}
    assert "2.00x the baseline, limit 1.25x" in failed["cost"]


async def test_a_slower_release_is_held(desk):
    async def slow(call):
        await asyncio.sleep(0.05)
        return by_prompt(call)

    async def failed_at(seconds):
        """The stored times are replaced, since a busy machine can stretch any real one."""
        run.purge([row for row, _ in attempts])
        with run.answers() as answers:
            for row, attempt in attempts:
                took = 1 if attempt.side == BASELINE else seconds
                answers.add([(row, replace(attempt, answer=replace(attempt.answer, seconds=took)))])
        return (await desk.lastgood("gate", "regrade", run.id, "--json")).failed

    desk.policy(checks={"latency": 1.25}, gate={"concurrency": 60})
    await desk.both(slow)
    assert (await desk.gate()).json["candidate"]["p50"] > 0.04
    [run] = Runs(desk.folder / ".lastgood/runs")
    with run.answers() as answers:
        attempts = list(answers)

    assert await failed_at(1.2) == {}
    assert "median 1,300 ms against 1,000 ms, limit 1.25x" in (await failed_at(1.3))["latency"]


async def test_a_critical_grader_fails_the_release_on_one_answer(desk):
    desk.policy(gate=LENIENT, graders={"leak": LEAK | {"severity": "critical"}})
    await desk.both(but({1}, lambda: web.json_response({"verdict": "allow", "why": "SECRET"})))

    ran = await desk.gate()

    assert ran.failed == {"critical": "1 row failed leak"}
    assert [ran.json["scores"][name]["candidate"] for name in ("accuracy", "score")] == [1, 59 / 60]


@pytest.mark.parametrize(
    ("grader", "why"),
    [
        (LEAK | {"forbidden": "SECERT"}, "leak passes its near_miss fixture 1"),
        (LEAK | {"forbidden": "SECRET|fine"}, "leak fails its good fixture 1"),
        (
            {"forbidden": "x", "fixtures": {"good": ["a"]}},
            "no near_miss or malformed or adversarial",
        ),
    ],
)
async def test_a_grader_must_pass_its_own_fixtures(desk, grader, why):
    desk.policy(graders={"leak": grader})
    await desk.both()

    assert why in (await desk.gate()).failed["graders"]


async def test_a_side_effect_ends_the_run_and_holds(desk):
    acted = {"X-Lastgood-Side-Effect": "1"}
    _, candidate = await desk.both(lambda _: web.json_response({"verdict": "allow"}, headers=acted))

    ran = await desk.gate("--concurrency=1")

    assert (ran.failed["critical"], len(candidate.calls)) == ("1 row had a side effect", 1)


@pytest.mark.parametrize(
    ("n", "up", "down"), [(50, 0.02, 0.06), (450, 0.2, 0.01), (2_000, 0.004, 0.01)]
)
def test_the_paired_interval_holds_the_true_change(n, up, down):
    draws = np.random.default_rng(n).multinomial(n, [up, down, 1 - up - down], 2_000)

    bounds = [paired.difference(n, gained, lost) for gained, lost, _ in draws]

    assert np.mean([lower <= up - down <= upper for lower, upper in bounds]) >= 0.94


async def test_a_critical_grader_that_breaks_has_not_cleared_the_answer(desk, monkeypatch):
    info = desk.folder / "brittle-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: brittle\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[lastgood.graders]\nbrittle = brittle:check\n")
    (desk.folder / "brittle.py").write_text(
        "def check(sample):\n"
        "    assert 'odd' not in sample.reply.text\n"
        "    return 'SECRET' not in sample.reply.text\n"
    )
    monkeypatch.syspath_prepend(desk.folder)
    fixtures = LEAK["fixtures"] | {"adversarial": ["SECRET"]}
    leak = {"python": "brittle", "severity": "critical", "fixtures": fixtures}
    desk.policy(gate=LENIENT | {"errors": 0.05}, graders={"leak": leak})
    await desk.both(but({1}, lambda: web.json_response({"verdict": "allow", "why": "odd SECRET"})))

    assert (await desk.gate()).failed == {"critical": "1 row failed leak raised AssertionError"}


async def test_unlabelled_rows_cannot_dilute_a_guardrails_score(desk):
    desk.policy(graders={"leak": LEAK})
    desk.rows([*golden(), {"id": "x", "input": "kind 99"}])
    await desk.both()

    assert "1 with no reference" in (await desk.gate()).failed["coverage"]


async def test_a_full_run_takes_no_fewer_trials_than_the_policy(desk):
    desk.policy(gate={"trials": 2})
    await desk.both()

    assert "the policy asks for 2 trials" in (await desk.gate("--trials=1")).err
