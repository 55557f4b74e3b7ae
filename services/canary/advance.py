"""How a rollout moves. Everything here is a pure function of policy, evidence and time."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from ..core.model.audit import Finding
from ..core.model.evidence import Evidence, Pair, live_pairs, skipped
from ..core.model.policy import OVERALL, Policy
from ..core.model.state import Hold, HoldKind, Rollout
from ..core.stats.checks import CHECKS
from ..core.stats.judge import Findings
from ..core.words import count, duration, percent

PATIENCE_WITH_PEOPLE = timedelta(days=1)
MAX_NOISE = 1 / 3
MIN_LIVE_PAIRS = 20
"""A canary stage in which the candidate served nobody has shown nothing that shadow did not."""


@dataclass(frozen=True)
class RollBack:
    breach: Finding


@dataclass(frozen=True)
class Wait:
    kind: HoldKind
    why: str


@dataclass(frozen=True)
class Step:
    """On to the next stage, or from the last one to promotion."""


Transition = RollBack | Wait | Step


@dataclass(frozen=True)
class Situation:
    policy: Policy
    rollout: Rollout
    hold: Hold | None
    evidence: Evidence
    findings: Findings
    now: datetime

    @property
    def seconds_left(self) -> float:
        elapsed = (self.now - self.rollout.step_started).total_seconds()
        return self.policy.stages[self.rollout.stage].duration - elapsed


def advance(at: Situation) -> Transition | None:
    if breach := at.findings.worst_breach:
        return RollBack(breach)
    if at.hold and not at.hold.awaits_approval:
        return None
    if at.hold and at.now - at.hold.since >= PATIENCE_WITH_PEOPLE:
        return Wait("unanswered", f"nobody answered for a day ({at.hold.why}); resume or abort it")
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
    # Callers whom the stable release turned away are not traffic that any release must handle.
    expected = coverage.eligible - coverage.skipped.get("unauthorized", 0)
    if not expected:
        return "no request on the policy's routes has been mirrored in this stage"
    if (share := coverage.compared / expected) < at.policy.coverage:
        return (
            f"{coverage.compared:,} of {count(expected, 'request')} compared ({percent(share)}), "
            f"and {percent(at.policy.coverage)} must be"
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
            f"after {count(n, CHECKS[test.check].samples)}"
        )
    live = sum(n for pair, n in live_pairs(at.evidence.settled, step).items() if pair.compared)
    if at.rollout.canary and live < MIN_LIVE_PAIRS:
        return f"the candidate has served {live} of the {MIN_LIVE_PAIRS} live requests it must"
    missed = sum(
        n
        for key, n in at.evidence.settled.items()
        if key.cell.startswith(skipped(""))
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
