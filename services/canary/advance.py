"""How a rollout moves. Everything here is a pure function of policy, evidence and time."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from ..core.model.audit import Finding
from ..core.model.evidence import Evidence, Pair, live_pairs, skipped
from ..core.model.policy import OVERALL, Policy
from ..core.model.state import Hold, HoldKind, Rollout
from ..core.stats.judge import Findings
from ..core.stats.table import table
from ..core.words import count, duration, percent
from . import incidents

PATIENCE_WITH_PEOPLE = timedelta(days=1)
_NOT_OWED = ("unauthorized", "rate_cap")
"""Skips that leave no gap: callers whom the stable release turned away, and a fair sampling."""
MAX_NOISE = 1 / 3
MIN_LIVE_PAIRS = 20
"""A canary stage in which the candidate served nobody has shown nothing that shadow did not."""


@dataclass(frozen=True)
class RollBack:
    breach: Finding


@dataclass(frozen=True)
class Abort:
    why: str


@dataclass(frozen=True)
class Wait:
    kind: HoldKind
    why: str


@dataclass(frozen=True)
class Step:
    """On to the next stage, or from the last one to promotion."""


Transition = RollBack | Abort | Wait | Step


@dataclass(frozen=True)
class Situation:
    policy: Policy
    rollout: Rollout
    hold: Hold | None
    evidence: Evidence
    findings: Findings
    now: datetime

    @cached_property
    def table(self) -> tuple[Finding, ...]:
        return (*self._critical, *self._rows.values())

    @property
    def worst_breach(self) -> Finding | None:
        for finding in self._critical:
            if finding.result == "breach":
                return finding
        row = self.findings.worst_breach
        return None if row is None else self._rows[row]

    @cached_property
    def _critical(self) -> list[Finding]:
        return incidents.critical_findings(self.policy, self.evidence)

    @cached_property
    def _rows(self) -> dict[int, Finding]:
        return table(self.findings, self.evidence)

    @property
    def seconds_left(self) -> float:
        elapsed = (self.now - self.rollout.step_started).total_seconds()
        return self.policy.stages[self.rollout.stage].duration - elapsed


def advance(at: Situation) -> Transition | None:
    if breach := at.worst_breach:
        return RollBack(breach)
    if incidents.baseline_acted(at.evidence):
        return Abort("the baseline's shadow_upstream declared a side effect")
    if at.hold and (at.hold.kind == "paused" or at.hold.ends_exposure):
        return None
    if at.hold and at.now - at.hold.since >= PATIENCE_WITH_PEOPLE:
        return Wait("unanswered", f"nobody answered for a day ({at.hold.why}); resume or abort it")
    if change := incidents.model_change(at.evidence, at.rollout.models_since):
        told = at.hold and at.hold.kind == "model_changed"
        return None if told else Wait("model_changed", f"{change}; resume to accept that, or abort")
    if at.seconds_left > 0:
        return None

    stage, *later = at.policy.stages[at.rollout.stage :]
    if missing := missing_evidence(at):
        if at.hold or -at.seconds_left < stage.deadline:
            return None
        return Wait("undecided", f"{stage} is undecided at its deadline: {missing}")
    if later and later[0].approval:
        asked = at.hold and at.hold.kind == "approval"
        return None if asked else Wait("approval", f"{stage} passed; {later[0]} needs approval")
    return Step()


def missing_evidence(at: Situation) -> str | None:
    """What must still be shown before the stage can end."""
    step = at.rollout.step
    coverage = at.evidence.coverage(step)
    expected = coverage.eligible - sum(coverage.skipped.get(why, 0) for why in _NOT_OWED)
    if not expected:
        return "no request on the policy's routes has been mirrored in this stage"
    if (share := coverage.compared / expected) < at.policy.coverage:
        gaps = {"failed": coverage.failed, "lost": coverage.lost, "in flight": coverage.in_flight}
        gaps |= {
            f"skipped as {why}": n for why, n in coverage.skipped.items() if why not in _NOT_OWED
        }
        return (
            f"{coverage.compared:,} of {count(expected, 'request')} compared ({percent(share)}), "
            f"and {percent(at.policy.coverage)} must be; "
            f"most of the rest are {max(gaps, key=gaps.__getitem__)}"
        )
    if (noise := _baseline_noise(at)) > MAX_NOISE:
        return (
            f"asked again at its shadow_upstream, the baseline drops {percent(noise)} of what it "
            "enforced, which would excuse any candidate; it may need mirror_headers"
        )
    if test := at.findings.near_breach:
        return f"{test.check} {where(test.slice)} is close to a breach"
    for test, n in at.findings.unproven:
        return (
            f"{test.check} {where(test.slice)} is not yet shown to be within its limit, "
            f"after {count(n, test.sample)}"
        )
    live = sum(n for pair, n in live_pairs(at.evidence.settled, step).items() if pair.compared)
    if at.rollout.canary and live < MIN_LIVE_PAIRS:
        return f"the candidate has served {live} of the {MIN_LIVE_PAIRS} live requests it must"
    missed = sum(
        n
        for key, n in at.evidence.settled.items()
        if key.cell.startswith(skipped(""))
        and key.cell != skipped("rate_cap")
        and (key.step, key.by_candidate, key.slice) == (step, True, OVERALL)
    )
    if live < at.policy.coverage * (live + missed):
        return (
            f"{missed:,} of the {live + missed:,} requests that the candidate served were skipped"
        )
    return None


def _baseline_noise(at: Situation) -> float:
    enforcing = at.policy.mildest_enforcing
    repeats = Counter[bool]()
    for key, n in at.evidence.settled.items():
        if key.slice == OVERALL and (pair := Pair.of(key.cell)) and pair.again >= 0:
            repeats[pair.again < enforcing] += n
    return repeats[True] / max(repeats.total(), 1)


def waiting_for(at: Situation) -> str:
    if at.hold:
        return "a person"
    needs = [f"{duration(at.seconds_left)} left in this stage"] if at.seconds_left > 0 else []
    return "; ".join(filter(None, [*needs, missing_evidence(at)])) or "nothing"


def where(slice_name: str) -> str:
    return "overall" if slice_name == OVERALL else f"in {slice_name}"
