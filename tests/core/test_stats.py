import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lastgood.core.model.evidence import FAILED, Pair
from lastgood.core.stats import betting
from lastgood.core.stats.judge import Judge
from lastgood.core.stats.table import table

from ..support import documents
from ..support.evidence import ALLOW, BLOCK, HEALTHY, WARN, counts, evidence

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

    wealth = betting.log_evidence(running, betting.log_returns(np.array(0.10)))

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


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.dictionaries(st.builds(Pair, RANKS, RANKS, RANKS), st.integers(1, 3_000), max_size=8))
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
