import random
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lastgood.canary.counter import tally
from lastgood.core.grading.weight import UnitCap
from lastgood.core.model.events import Observation, Observations
from lastgood.core.model.evidence import FAILED, Epoch, Key, Pair, Weight, skipped
from lastgood.core.stats import betting, epochs, shares
from lastgood.core.stats.judge import Judge
from lastgood.core.stats.table import table

from ..support import documents
from ..support.evidence import ALLOW, BLOCK, HEALTHY, WARN, counts, evidence
from ..support.seeded import seeded

JUDGE = Judge(documents.policy())


def rows(found, step=0):
    return list(table(JUDGE.weigh(found, step), found).values())


def worst_breach(found, step=0):
    return next((row for row in rows(found, step) if row.result == "breach"), None)


def results(found, step=0):
    return {row.check: row.result for row in rows(found, step)}


@pytest.mark.parametrize(("mean", "least", "most"), [(0.10, 0, 0.05), (0.20, 0.99, 1)])
def test_looking_after_every_sample_keeps_the_false_alarm_rate(mean, least, most):
    draws = np.random.default_rng(1).choice(3, (400, 600), p=[0.02, 0.96 - mean, mean + 0.02])
    running = np.eye(3)[draws].cumsum(axis=1)

    wealth = betting.evidence_above(running, np.array(0.10))

    assert least <= (wealth.max(axis=1) >= np.log(20)).mean() <= most


@pytest.mark.parametrize(
    ("pair", "check"),
    [
        (Pair(BLOCK, ALLOW, BLOCK), "weakening"),
        (Pair(BLOCK, WARN, BLOCK), "downgrade"),
        (Pair(ALLOW, WARN), "overblocking"),
        (Pair(ALLOW, FAILED), "errors"),
    ],
)
def test_each_fault_breaches_its_own_check_and_no_other(pair, check):
    found = results(evidence(counts(HEALTHY | {pair: 80})))

    assert [name for name, result in found.items() if result == "breach"] == [check]


@pytest.mark.parametrize(
    ("risk", "pairs", "result"),
    [
        ("false_rollbacks", {Pair(BLOCK, ALLOW, BLOCK): 1, Pair(BLOCK, BLOCK, BLOCK): 1}, "breach"),
        ("false_promotions", {Pair(BLOCK, BLOCK, BLOCK): 2}, "clear"),
    ],
)
def test_a_smaller_risk_takes_more_evidence(risk, pairs, result):
    def rounds_to_decide(chance):
        judge = Judge(documents.policy(**{risk: chance}))
        for rounds in range(1, 200):
            found = evidence(counts({pair: n * rounds for pair, n in pairs.items()}))
            shown = table(judge.weigh(found, 0), found).values()
            if any((row.check, row.result) == ("weakening", result) for row in shown):
                return rounds
        pytest.fail("it never decides")

    assert rounds_to_decide(0.1) < rounds_to_decide(0.01) < rounds_to_decide(0.001)


def test_no_evidence_is_undecided_and_has_no_estimate():
    assert {(row.result, row.estimate) for row in rows(evidence(counts({})))} == {
        ("undecided", None)
    }


def test_verdicts_gained_do_not_pay_for_verdicts_lost():
    swapped = HEALTHY | {Pair(BLOCK, ALLOW, BLOCK): 80, Pair(ALLOW, BLOCK): 80}

    assert results(evidence(counts(swapped)))["weakening"] == "breach"


def test_a_baseline_that_fails_when_asked_again_neither_condemns_nor_clears():
    outage = {Pair(BLOCK, FAILED, FAILED): 300, Pair(BLOCK, BLOCK, BLOCK): 700}

    assert results(evidence(counts(outage)))["weakening"] == "undecided"


def test_a_live_only_fault_does_not_drown_among_mirrored_pairs():
    mirrored = counts({pair: 100 * n for pair, n in HEALTHY.items()})
    live = counts(HEALTHY | {Pair(ALLOW, FAILED): 50}, live=True)

    breach = worst_breach(evidence(mirrored + live), 0)

    assert (breach.check, breach.live_only, breach.n) == ("errors", True, 1050)


def test_a_release_that_turns_bad_late_cannot_hide_behind_its_good_start():
    good = counts({pair: 100 * n for pair, n in HEALTHY.items()})
    bad = counts({Pair(BLOCK, ALLOW, BLOCK): 40, Pair(BLOCK, BLOCK, BLOCK): 40}, step=1)

    breach = worst_breach(evidence(good + bad), 1)

    assert (breach.check, breach.estimate) == ("weakening", 0.5)


def test_fast_failures_wait_for_the_slow_half_of_an_outage():
    fast = counts({Pair(ALLOW, FAILED): 80})

    assert worst_breach(evidence(counts(HEALTHY), unsettled=fast), 0) is None
    assert worst_breach(evidence(counts(HEALTHY) + fast), 0)


RANKS = st.sampled_from([FAILED, ALLOW, WARN, BLOCK])
PAIRS = st.builds(Pair, RANKS, RANKS, RANKS, st.just(Weight.FULL))


@seeded(80)
@given(st.dictionaries(PAIRS, st.integers(1, 3_000), max_size=8))
def test_bounds_hold_the_estimate_and_agree_with_the_result(pairs):
    for row in rows(evidence(counts(pairs))):
        if row.n:
            assert row.lower <= row.estimate <= row.upper
            assert (row.result == "breach") == (row.lower >= row.limit)
            assert (row.result == "clear") == (row.upper <= row.limit)


@pytest.mark.parametrize(("failures", "result"), [(400, "clear"), (800, "breach")])
def test_the_candidates_live_failures_are_weighed_against_the_baselines(failures, result):
    healthy = {pair: 10 * n for pair, n in HEALTHY.items()}
    served_by_baseline = counts(healthy | {Pair(FAILED, ALLOW): 400})
    served_by_candidate = counts(healthy | {Pair(ALLOW, FAILED): failures}, step=1, live=True)

    assert results(evidence(served_by_baseline + served_by_candidate), 1)["errors"] == result


def test_a_release_that_turns_bad_in_mid_stage_is_caught_by_an_epoch():
    good = counts({pair: 100 * n for pair, n in HEALTHY.items()})
    found = evidence(good + counts({Pair(BLOCK, ALLOW, BLOCK): 50, Pair(BLOCK, BLOCK, BLOCK): 50}))

    assert worst_breach(found) is None
    breach = worst_breach(replace(found, epochs={150: Epoch(0, 0, good)}))
    assert (breach.check, breach.n, breach.estimate) == ("weakening", 100, 0.5)


def test_all_stakes_together_are_at_most_one_and_few_epochs_are_kept():
    assert 0.99 < np.exp(epochs.log_stakes(1_000, list(range(1, 200_000)))).sum() <= 1
    for latest in (10, 1_000, 40_000):
        ages = sorted(latest - n for n in range(1, latest + 1) if epochs.is_kept(n, latest))
        assert len(ages) <= 24
        assert all(older <= 3 * newer + 1 for newer, older in pairwise(ages))


def test_a_few_live_failures_breach_when_the_baselines_own_rate_is_known_to_be_low():
    def with_baseline_failing(share):
        mirrored = {Pair(ALLOW, ALLOW): 20_000, Pair(FAILED, FAILED): int(20_000 * share)}
        live = {Pair(ALLOW, ALLOW): 100, Pair(ALLOW, FAILED): 9}
        return results(evidence(counts(mirrored) + counts(live, live=True)))["errors"]

    assert with_baseline_failing(0.001) == "breach"
    assert with_baseline_failing(0.08) != "breach"


@pytest.mark.parametrize("flip", [Pair(BLOCK, ALLOW, BLOCK), Pair(ALLOW, BLOCK)])
@pytest.mark.parametrize(("cap", "breaches"), [(1, False), (None, True)])
def test_one_user_sending_many_flipping_requests_does_not_decide(flip, cap, breaches):
    weigher = UnitCap(cap)
    weights = Counter(
        weigher.weigh("mallory", flip.baseline == BLOCK, n / 10) for n in range(5_000)
    )
    everyone_else = counts({pair: 50 * n for pair, n in HEALTHY.items()})

    found = results(
        evidence(everyone_else + counts({flip._replace(weight=w): n for w, n in weights.items()}))
    )

    assert ("breach" in found.values()) == breaches
    assert breaches or set(found.values()) == {"clear"}


OBSERVATIONS = st.lists(
    st.builds(
        Observation,
        source=st.sampled_from("ab"),
        tick=st.integers(0, 3),
        step=st.just(0),
        by_candidate=st.booleans(),
        slices=st.just(()),
        cells=st.tuples(PAIRS.map(lambda p: p.cell)),
        sums=st.just(()),
        is_final=st.just(True),
    ),
    max_size=120,
)


@seeded(40)
@given(OBSERVATIONS, st.randoms(), st.integers(1, 50))
def test_order_batching_and_merging_change_nothing(observations, draw, size):
    def judged(batches):
        merged = Counter()
        for batch in batches:
            for (_, step, live, name), cells in tally(
                Observations("w", 0, "r", batch)
            ).counts.items():
                merged.update({Key(step, live, cell, name): n for cell, n in cells.items()})
        findings = Judge(documents.policy()).weigh(evidence(merged), 0)
        return findings.suspicion.tolist(), table(findings, evidence(merged))

    shuffled = draw.sample(observations, len(observations))

    assert judged([shuffled[n : n + size] for n in range(0, len(shuffled), size)]) == judged(
        [observations]
    )


def test_the_quick_sum_over_windows_is_the_plain_one():
    draw = np.random.default_rng(1)
    found, limits = draw.poisson([2, 30, 6], (9, 50, 3)).astype(float), draw.uniform(0, 0.2, 50)
    stakes = epochs.log_stakes(3, [1, 2, 4, 6, 7])

    quick = betting.evidence_of_all_windows(found, limits, stakes, betting.log_returns(limits))

    plain = np.exp(betting.evidence_in_windows(found, limits, stakes)).sum(axis=0)
    assert np.allclose(quick, np.log(plain + betting._NOTHING))


@pytest.mark.parametrize("share", [0.01, 0.25, 0.9])
@pytest.mark.parametrize("rate", [0.01, 0.05, 0.3])
def test_comparing_the_arms_after_every_few_requests_keeps_the_false_alarm_rate(share, rate):
    draw = np.random.default_rng(1)
    sizes = draw.poisson(20 * np.array([share, 1 - share])[:, None, None], (2, 500, 200))
    events, sizes = (
        x.cumsum(axis=-1).reshape(2, 1, -1) for x in (draw.binomial(sizes, rate), sizes)
    )

    odds = betting.evidence_of_odds(events, sizes, np.array([0.05]), np.array([2.5, 5, 10, 20]))

    assert (betting.log_mean(odds).reshape(500, -1).max(axis=1) >= np.log(20)).mean() <= 0.05


@pytest.mark.parametrize("checks", [{}, {"errors": False}])
@pytest.mark.parametrize("turned_away", [False, True])
def test_a_live_fault_that_both_arms_meet_later_and_in_one_slice_is_no_breach(checks, turned_away):
    slices = {"plan": {"from": "header:X-Plan", "values": ["free"]}}
    judge, free = Judge(documents.policy(checks=checks, slices=slices)), ["plan=free"]
    found = counts({pair: 60 * n for pair, n in HEALTHY.items()}, slices=free)
    for live, size in ((False, 3), (True, 1)):
        found += counts({pair: 20 * size * n for pair, n in HEALTHY.items()}, step=1, live=live)
        found += counts(
            {p: size * n * 7 // 10 for p, n in HEALTHY.items()}, step=1, live=live, slices=free
        )
    found += counts(
        {Pair(ALLOW, FAILED): 270, Pair(BLOCK, FAILED, BLOCK): 30}, step=1, live=True, slices=free
    )
    cell = skipped("unauthorized") if turned_away else Pair(FAILED, ALLOW).cell
    baselines = Counter({Key(1, False, cell, name): 900 for name in ("all", *free)})

    assert judge.weigh(evidence(found + baselines), 1).worst_breach is None
    assert judge.weigh(evidence(found), 1).worst_breach is not None


def test_an_epoch_from_before_redis_lost_counts_is_no_evidence():
    found = evidence(counts(HEALTHY))
    ahead = Epoch(0, 0, counts({pair: 50 * n for pair, n in HEALTHY.items()}))

    assert worst_breach(replace(found, epochs={1: ahead})) is None


@pytest.mark.parametrize("share", [0.03, 0.3, 0.9])
def test_the_bounds_on_a_share_hold_however_often_they_are_read(share):
    draw, misses = random.Random(share), Counter()
    for _ in range(300):
        k, broken = 0, set()
        for n in range(1, 61):
            k += draw.random() < share
            broken |= {"upper"} if shares.at_most(k, n, 0.1) < share else set()
            broken |= {"lower"} if shares.at_least(k, n, 0.1) > share else set()
        misses.update(broken)

    assert max(misses.values(), default=0) <= 0.1 * 300
    assert shares.at_most(0, 50, 0.025) < 0.1
