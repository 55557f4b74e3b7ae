"""Compares the two arms' users on what the application later reports of them."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ..model.audit import Finding
from ..model.evidence import Evidence, outcome_of
from ..model.slicing import OVERALL
from . import betting
from .betting import Floats
from .judge import NEAR_A_BREACH, Judge

_FACTORS = np.array([1.1, 1.25, 1.5, 2, 3, 6])
_RATIOS = np.geomspace(0.01, 100, 401)


class OutcomeFinding(NamedTuple):
    finding: Finding
    is_near_breach: bool


def outcome_findings(judge: Judge, evidence: Evidence) -> list[OutcomeFinding]:
    """Users were split at random. So if the candidate's are at most `limit` times as likely to have
    an outcome, the share of reports that come from them is bounded by the split alone."""
    reports: dict[str, Counter[tuple[float, bool]]] = {
        name: Counter() for name in judge.policy.outcomes
    }
    for key, n in evidence.counts.items() if reports else ():
        if (reported := outcome_of(key.cell)) and reported[0] in reports:
            reports[reported[0]][reported[1], key.by_candidate] += n
    return [_finding(judge, name, counts) for name, counts in reports.items()]


def _finding(judge: Judge, name: str, counts: Counter[tuple[float, bool]]) -> OutcomeFinding:
    percents, limit = sorted({percent for percent, _ in counts}), judge.policy.outcomes[name]
    split = np.array(percents, float) / 100
    ours, theirs = (np.array([counts[p, side] for p in percents], float) for side in (True, False))
    ratios = np.append(_RATIOS, limit)
    shares = ratios[:, None] * split / (ratios[:, None] * split + 1 - split)

    def evidence(factors: Floats) -> Floats:
        return betting.log_mean(
            betting.evidence_of_excess(ours, theirs, shares, factors).sum(axis=1)
        )

    suspicion = evidence(_FACTORS)
    above, under = suspicion >= judge.outcome_threshold, evidence(1 / _FACTORS) >= judge.convincing
    best_fit = ratios[np.abs(shares @ (ours + theirs) - ours.sum()).argmin()]
    finding = Finding(
        check=name,
        slice=OVERALL,
        n=counts.total(),
        estimate=round(best_fit, 3) if counts else None,
        lower=round(ratios[above].max(initial=0), 3) if counts else None,
        upper=round(ratios[under].min(), 3) if under.any() else None,
        limit=limit,
        unit="ratio",
        result="breach" if above[-1] else "clear" if under[-1] else "undecided",
        observed=judge.policy.only_observes(name, OVERALL),
    )
    return OutcomeFinding(finding, bool(suspicion[-1] >= NEAR_A_BREACH))
