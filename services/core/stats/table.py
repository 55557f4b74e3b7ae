"""Findings as people read them, with estimates and bounds. Far slower than the tests themselves."""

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
    lower = betting.highest_shown(
        lambda m: _suspicion(against, m, stakes) >= judge.thresholds, len(rows)
    )
    lower = np.where(breached, np.maximum(lower, judge.means), lower)
    upper = -betting.highest_shown(lambda mean: judge.is_clear(favouring, -mean), len(rows))
    # A release that turned bad late, or only live, is reported on the pairs that show it.
    window = np.where(
        breached, betting.evidence_in_windows(against, judge.means, stakes).argmax(axis=0), 0
    )
    upper[breached & ((window > 0) | live_only | (upper < lower))] = 1
    timings = _timings(findings, evidence, scope, window)
    spending = evidence.spending()

    found = {}
    for row, test in enumerate(judge.tests):
        counts = against[window[row], row]
        if not (n := round(counts.sum())):
            figures = _Figures()
        elif row in timings:
            figures = timings[row]
        elif test.check == "cost":
            figures = _cost(test, n, lower[row], upper[row], *spending[test.slice])
        else:
            mean = counts @ betting.OUTCOMES / n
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


def _suspicion(against: Floats, means: Floats, stakes: Floats) -> Floats:
    return betting.log_total(betting.evidence_in_windows(against, means, stakes))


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
    findings: Findings, evidence: Evidence, scope: np.ndarray, window: np.ndarray
) -> dict[int, _Figures]:
    """Runs each timing test again at every ratio on the grid, to see where the answer turns."""
    judge, ratios = findings.judge, findings.judge.policy.latency_ratios
    rows = [row for row, test in enumerate(judge.tests) if test.series.quantile]
    if not rows:
        return {}
    variants = [
        test._replace(series=test.series._replace(ratio=ratio))
        for test in (judge.tests[row] for row in rows)
        for ratio in ratios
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
    figures = {}
    for n, row in enumerate(rows):
        breached = findings.suspicion[:, row].max() >= judge.thresholds[row]
        lower = grid[above[n]].max(initial=judge.tests[row].limit * breached)
        upper = grid[under[n] & (grid > lower)].min(initial=np.inf)
        turn = min(int((excess[n] > 0).sum()), len(grid) - 1)
        around = slice(max(turn - 1, 0), turn + 1)
        estimate = np.exp(np.interp(0, -excess[n, around], np.log(grid[around])))
        figures[row] = _Figures(
            np.clip(estimate, lower, upper), lower, upper if upper < np.inf else None
        )
    return figures
