"""What a stage still lacks, in a sentence."""

import math
from collections import Counter

from ..core.model.evidence import Pair, Weight
from ..core.model.slicing import OVERALL
from ..core.model.status import Coverage
from ..core.stats.judge import Need
from ..core.words import count, duration, percent, roughly, where
from .situation import Situation

MIN_LIVE_PAIRS = 20
"""A canary stage in which the candidate served nobody has shown nothing that shadow did not."""
_MAX_NOISE = 1 / 3
_NOT_OWED = ("unauthorized", "rate_cap")
"""Skips that leave no gap: callers whom the stable release turned away, and a fair sampling."""


def waiting_for(at: Situation) -> str:
    if unsettled := at.unsettled:
        others = f" (as for {count(len(unsettled) - 1, 'other check')})" if unsettled[1:] else ""
        return f"a reviewer: {unsettled[0].asks}{others}"
    if at.hold:
        return "a person"
    needs = [f"{duration(at.seconds_left)} left in this stage"] if at.seconds_left > 0 else []
    return "; ".join(filter(None, [*needs, missing_evidence(at)])) or "nothing"


def missing_evidence(at: Situation) -> str | None:
    """What must still be shown before the stage can end."""
    lacks = _coverage, _a_steady_baseline, _distance_from_a_breach, _clear_checks, _live_traffic
    of_pairs = next(filter(None, (lack(at) for lack in lacks)), None)
    # Both, so that a broken query is seen at the start of a stage and not at its end.
    return "; ".join(filter(None, (of_pairs, _clear_monitors(at)))) or None


def _clear_monitors(at: Situation) -> str | None:
    binding = [lacks for finding, lacks in at.monitors if lacks and not finding.observed]
    return "; ".join(binding) if at.rollout.canary else None


def _coverage(at: Situation) -> str | None:
    step, fates = at.rollout.step, at.evidence.fates
    overall = at.evidence.coverage(step)
    if not _owed(overall):
        return "no request on the policy's routes has been mirrored in this stage"
    gaps = [
        _gap(at, overall, "requests"),
        *(
            _gap(at, fates(step, name), f"requests in {name}", name)
            for name in sorted(at.policy.critical_slices)
        ),
        _gap(at, fates(step, by_candidate=True), "requests that the candidate served"),
    ]
    return next(filter(None, gaps), None)


def _turned_away_by_candidate(at: Situation, slice_name: str) -> int:
    """At most: its 401s are counted as failures, and it gets as many bad tokens as the baseline."""
    baseline = at.evidence.fates(None, slice_name, by_candidate=False)
    candidate = at.evidence.fates(at.rollout.step, slice_name, by_candidate=True)
    rate = baseline.skipped.get("unauthorized", 0) / max(baseline.eligible, 1)
    return min(round(rate * candidate.eligible), candidate.failed)


def _owed(coverage: Coverage) -> int:
    return coverage.eligible - sum(coverage.skipped.get(why, 0) for why in _NOT_OWED)


def _gap(at: Situation, coverage: Coverage, what: str, slice_name: str = OVERALL) -> str | None:
    owed = _owed(coverage) - _turned_away_by_candidate(at, slice_name)
    if coverage.compared >= at.policy.coverage * owed:
        return None
    rest = {"failed": coverage.failed, "lost": coverage.lost, "in flight": coverage.in_flight}
    rest |= {f"skipped as {why}": n for why, n in coverage.skipped.items() if why not in _NOT_OWED}
    return (
        f"{coverage.compared:,} of {owed:,} {what} compared ({percent(coverage.compared / owed)}), "
        f"and {percent(at.policy.coverage)} must be; "
        f"most of the rest are {max(rest, key=rest.__getitem__)}"
    )


def _pairs(at: Situation) -> Counter[Pair]:
    return Counter({pair: n for cell, n in at.evidence.totals.items() if (pair := Pair.of(cell))})


def _a_steady_baseline(at: Situation) -> str | None:
    repeats = {pair: n for pair, n in _pairs(at).items() if pair.again >= 0}
    dropped = sum(n for pair, n in repeats.items() if pair.again < at.policy.mildest_enforcing)
    if dropped <= _MAX_NOISE * sum(repeats.values()):
        return None
    return (
        f"asked again at its shadow_upstream, the baseline drops "
        f"{percent(dropped / sum(repeats.values()))} of what it enforced, "
        "which would excuse any candidate; it may need mirror_headers"
    )


def _distance_from_a_breach(at: Situation) -> str | None:
    if test := at.findings.near_breach:
        return f"{test.check} {where(test.slice)} is close to a breach"
    for finding, is_near in at.outcomes:
        if is_near and not finding.observed:
            return f"{finding.check} is close to a breach"
    return None


def _clear_checks(at: Situation) -> str | None:
    def seconds_for(need: Need) -> float:
        since = at.rollout.step_started if need.test.slice == OVERALL else at.rollout.started
        elapsed = (at.now - since).total_seconds()
        return need.more * elapsed / need.samples if need.samples else math.inf

    if not (needs := at.findings.needs):
        return None
    slowest = max(needs, key=seconds_for)
    test, seconds = slowest.test, seconds_for(slowest)
    subject = f"{test.check} {where(test.slice)}"
    if slowest.more == math.inf:
        _, errors = at.evidence.grading(test.check)
        if errors:
            return f"{subject} cannot be cleared, with the judge's errors counted as worse answers"
        return f"{subject} is too near its limit to be cleared"
    pace = f"{duration(seconds)} at this rate" if slowest.samples else "and has had none"
    sample = "graded pair" if test.check in at.policy.judges else test.sample
    sentence = f"{subject} needs about {count(roughly(slowest.more), f'more {sample}')}, {pace}"
    if test.judges_quality and _is_capped(at, test.sample == "enforced pair"):
        sentence += "; it waits on unit_cap, since a few users send most of them"
    return sentence


def _is_capped(at: Situation, enforced: bool) -> bool:
    flag, least = (
        (Weight.PAST_ENFORCED, at.policy.mildest_enforcing) if enforced else (Weight.PAST_ANY, 0)
    )
    samples = {pair: n for pair, n in _pairs(at).items() if pair.baseline >= least}
    return 2 * sum(n for pair, n in samples.items() if pair.weight & flag) > sum(samples.values())


def _live_traffic(at: Situation) -> str | None:
    live = at.evidence.fates(at.rollout.step, by_candidate=True).compared
    if at.rollout.canary and live < MIN_LIVE_PAIRS:
        return f"the candidate has served {live} of the {MIN_LIVE_PAIRS} live requests it must"
    return None


def split_warning(at: Situation) -> str | None:
    """Says so if the candidate's share of live requests is far from the stage's."""
    ours, theirs = (
        at.evidence.fates(at.rollout.step, by_candidate=side).eligible for side in (True, False)
    )
    n, meant = ours + theirs, at.rollout.canary / 100
    if not (n and meant) or (at.hold and at.hold.ends_exposure):
        return None
    # Users send more than one request each, so chance alone goes further than it would for coins.
    if abs(ours / n - meant) <= max(meant / 5, 5 * math.sqrt(meant * (1 - meant) / n)):
        return None
    return (
        f"the candidate served {percent(ours / n)} of this stage's requests, not {percent(meant)}: "
        "requests may lack their unit, or a few users send most of them"
    )
