"""How a rollout moves: a pure function of policy, evidence and time."""

from dataclasses import dataclass
from datetime import timedelta

from ..core.model.audit import Finding
from ..core.model.state import HoldKind
from . import incidents, rehearsal
from .questions import Question
from .situation import Situation
from .waiting import missing_evidence

PATIENCE_WITH_PEOPLE = timedelta(days=1)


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
class Accept:
    """Review has shown these flips harmless. That fixes their level, before they can rise."""

    settled: list[Question]
    goes_on: bool = True
    """False while other flips still wait for review."""


@dataclass(frozen=True)
class Rehearse:
    """Try the way back, before every user depends on it."""


@dataclass(frozen=True)
class Step:
    """On to the next stage, or from the last one to promotion."""


Transition = RollBack | Abort | Wait | Accept | Rehearse | Step


def advance(at: Situation) -> Transition | None:
    if breach := at.worst_breach:
        return RollBack(breach)
    if incidents.baseline_acted(at.evidence):
        return Abort("the baseline's shadow_upstream declared a side effect")

    held = at.hold.kind if at.hold else None
    if held in ("paused", "blind", "unanswered"):
        return None
    if at.hold and at.now - at.hold.since >= PATIENCE_WITH_PEOPLE:
        return Wait("unanswered", f"nobody answered for a day ({at.hold.why}); resume or abort it")
    if change := incidents.model_change(at.evidence, at.rollout.models_since):
        return None if held == "model_changed" else Wait("model_changed", change)
    unsettled = at.unsettled
    if settled := [question for question in at.questions if question not in unsettled]:
        return Accept(settled, goes_on=not unsettled)
    if unsettled:
        why = f"{unsettled[0].asks}: run `lastgood review {at.policy.service}`"
        return None if held == "review" else Wait("review", why)
    if held == "review":
        return Accept([])
    if at.seconds_left > 0 or held == "drill_failed":
        return None

    stage = at.policy.stages[at.rollout.stage]
    if missing := missing_evidence(at):
        if held or -at.seconds_left < stage.deadline:
            return None
        return Wait("undecided", f"{stage} is undecided at its deadline: {missing}")
    if gate := at.policy.needs_approval_after(at.rollout.stage):
        return None if held == "approval" else Wait("approval", f"{stage} passed; {gate}")
    return Rehearse() if rehearsal.is_due(at.policy, at.rollout) else Step()
