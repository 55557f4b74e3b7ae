"""Findings as people read them, with estimates and bounds. Far slower than the tests themselves."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ..model.audit import Finding, Result
from ..model.evidence import Evidence
from . import betting
from .betting import Floats
from .checks import Test
from .judge import Findings
from .scorer import LIVE, POOLED, Scorer


class _Figures(NamedTuple):
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None


def table(findings: Findings, evidence: Evidence) -> dict[int, Finding]:
    """By the test's row. A check that has nothing to do with this traffic is left out."""
    judge, rows = findings.judge, np.arange(len(findings.judge.tests))
    pooled, live = findings.suspicion >= judge.thresholds
    breached, live_only = pooled | live, live & ~pooled
    scope = np.where(live_only, LIVE, POOLED)
    against, stakes = findings.scores.against[scope, :, rows].swapaxes(0, 1), findings.scores.stakes
    favouring = findings.scores.favouring.sum(axis=0)
    clear = judge.is_clear(favouring, judge.means)
    has_samples = against[0].any(axis=-1)
    is_timing = np.array([bool(test.series.quantile) for test in judge.tests], bool)
    lower, upper = np.zeros((2, len(rows)))
    plain = np.flatnonzero(has_samples & ~is_timing)
    lower[plain], upper[plain] = _bounds(findings, plain, against[:, plain], favouring[plain])
    lower = np.where(breached, np.maximum(lower, judge.means), lower)
    # A release that turned bad late, or only live, is reported on the pairs that show it.
    window = np.where(
        breached, betting.evidence_in_windows(against, judge.means, stakes).argmax(axis=0), 0
    )
    upper[breached & ((window > 0) | live_only | (upper < lower))] = 1
    timings = _timings(findings, evidence, np.flatnonzero(has_samples & is_timing), scope, window)
    spending = evidence.spending()
    counts = against[window, rows]
    sizes, excess = counts.sum(axis=-1).tolist(), (counts @ betting.OUTCOMES).tolist()

    found = {}
    for row, test in enumerate(judge.tests):
        if not (n := round(sizes[row])):
            figures = _Figures()
        elif row in timings:
            figures = timings[row]
        elif test.check == "cost":
            figures = _cost(test, n, lower[row], upper[row], *spending[test.slice])
        else:
            mean = excess[row] / n
            figures = _Figures(mean, lower[row], max(upper[row], mean))
        result: Result = "breach" if breached[row] else "clear" if clear[row] else "undecided"
        if n or test.needs_samples:
            estimate, low, high = (x if x is None else round(float(x), 4) for x in figures)
            found[row] = Finding(
                check=test.check,
                quantile=test.series.quantile,
                slice=test.slice,
                n=n,
                estimate=estimate,
                lower=low,
                upper=high,
                limit=test.limit,
                unit="ratio" if test.series.ratio else "share",
                result=result,
                observed=not judge.binding[row],
                live_only=bool(live_only[row]),
            )
    return found


def _bounds(
    findings: Findings, rows: np.ndarray, against: Floats, favouring: Floats
) -> tuple[Floats, Floats]:
    """The highest limit that each test would breach, and the lowest that it would clear."""
    judge, stakes = findings.judge, findings.scores.stakes
    thresholds = judge.thresholds[rows]
    lower = betting.highest_shown(lambda m: _suspicion(against, m, stakes) >= thresholds, len(rows))
    return lower, -betting.highest_shown(lambda m: judge.is_clear(favouring, -m), len(rows))


def _suspicion(against: Floats, means: Floats, stakes: Floats) -> Floats:
    return betting.evidence_of_all_windows(against, means, stakes, betting.log_returns(means))


def _cost(
    test: Test, n: int, lower: float, upper: float, baseline: float, candidate: float
) -> _Figures:
    """The test bounds the mean of `candidate - limit * baseline`, in ceilings."""
    if not baseline:
        return _Figures()
    per_pair = baseline / n
    return _Figures(
        candidate / baseline, max(test.limit + lower / per_pair, 0), test.limit + upper / per_pair
    )


def _timings(
    findings: Findings, evidence: Evidence, rows: np.ndarray, scope: np.ndarray, window: np.ndarray
) -> dict[int, _Figures]:
    """Runs each timing test again at every ratio on the grid, to see where the answer turns."""
    judge, ratios = findings.judge, findings.judge.policy.latency_ratios
    if not rows.size:
        return {}
    tests = [judge.tests[row] for row in rows]
    at_each_ratio = cache(lambda series: [series._replace(ratio=ratio) for ratio in ratios])
    variants = [
        Test(s, test.slice, test.limit) for test in tests for s in at_each_ratio(test.series)
    ]
    scorer = Scorer(judge.policy, variants)
    scores = scorer.score(scorer.tabulate(evidence, len(findings.scores.favouring) - 1))
    each, level = np.arange(len(variants)), np.zeros(len(variants))
    scopes, windows, thresholds = (
        np.repeat(x[rows], len(ratios)) for x in (scope, window, judge.thresholds)
    )
    shape = len(rows), len(ratios)
    against = scores.against[scopes, :, each].swapaxes(0, 1)
    above = (_suspicion(against, level, scores.stakes) >= thresholds).reshape(shape)
    under = judge.is_clear(scores.favouring.sum(axis=0), level).reshape(shape)
    excess: Floats = (against[windows, each] @ betting.OUTCOMES).reshape(shape)
    grid = np.array(ratios)
    breached = findings.suspicion[:, rows].max(axis=0) >= judge.thresholds[rows]
    at_least = breached * np.array([test.limit for test in tests])
    lower = np.maximum((grid * above).max(axis=1), at_least)
    upper = np.where(under & (grid > lower[:, None]), grid, np.inf).min(axis=1)
    turns, logs = np.minimum((excess > 0).sum(axis=1), len(grid) - 1), np.log(grid)
    figures = {}
    for n, row in enumerate(rows.tolist()):
        around, low, high = slice(max(turns[n] - 1, 0), turns[n] + 1), lower[n], upper[n]
        estimate = math.exp(np.interp(0, -excess[n, around], logs[around]))
        figures[row] = _Figures(min(max(estimate, low), high), low, high if high < np.inf else None)
    return figures
