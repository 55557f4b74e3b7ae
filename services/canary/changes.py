"""The changes to a service's state, each with the words that go into its audit record."""

from datetime import datetime
from typing import NamedTuple

from ..core.model.audit import Action, Decision, Finding
from ..core.model.policy import Policy
from ..core.model.state import Hold, HoldKind, Rollout, ServiceState
from ..core.model.status import Exposure
from ..core.words import count, figure, limit, percent, where
from .questions import Question


class Change(NamedTuple):
    state: ServiceState
    action: Action
    message: str

    def by(self, actor: str, findings: tuple[Finding, ...] = ()) -> Decision:
        rollout = self.state.rollout
        started = rollout if self.action == "start" else None
        return Decision(
            service=self.state.service,
            action=self.action,
            actor=actor,
            message=self.message,
            release=rollout.candidate if rollout else self.state.stable,
            rollout=rollout and rollout.id,
            baseline=started and started.baseline,
            report=started and started.report,
            in_shadow=bool(self.state.running and not self.state.running.canary),
            findings=findings,
        )


def enter(state: ServiceState, policy: Policy, stage: int, now: datetime) -> ServiceState:
    """Start a stage, with its clock at zero and no evidence of its own."""
    assert state.rollout
    fresh = {
        "stage": stage,
        "step": state.rollout.step + 1,
        "step_started": now,
        "canary": policy.stages[stage].canary or 0,
    }
    return state.but(rollout=state.rollout.model_copy(update=fresh), hold=None)


def step(state: ServiceState, policy: Policy, now: datetime, because: str) -> Change:
    assert state.rollout
    candidate, following = state.rollout.candidate, state.rollout.stage + 1
    if following < len(policy.stages):
        message = f"{candidate} moved to {policy.stages[following]}: {because}"
        return Change(enter(state, policy, following, now), "step", message)
    message = f"{candidate} promoted: {because}"
    lineage = (*(name for name in state.lineage if name != candidate), candidate)
    rollout = state.rollout.model_copy(update={"outcome": "promoted", "reason": message})
    # The way back is now another release. Should the old one become it again, it is probed afresh.
    promoted = state.but(rollout=rollout, lineage=lineage, hold=None, unreachable=None)
    return Change(promoted, "promote", message)


def hold(state: ServiceState, kind: HoldKind, why: str, now: datetime) -> Change:
    assert state.rollout
    held = state.but(hold=Hold(kind=kind, why=why, since=now))
    message = f"{state.rollout.candidate} held at {held.percent:g}% of users: {why}"
    return Change(held, "pause" if kind == "paused" else "hold", message)


def accept(state: ServiceState, settled: list[Question], *, goes_on: bool) -> Change:
    assert state.rollout
    levels = state.rollout.reviewed | {question.subject: question.level for question in settled}
    found = [
        f"{q.flips.check} {where(q.flips.slice)} may reach {percent(q.level)}, with at most "
        f"{percent(q.harm.upper or 0)} harmful on {count(q.harm.n, 'review')}"
        for q in settled
    ]
    said = "; ".join(found) or "no check is past its limit any more"
    rollout = state.rollout.model_copy(update={"reviewed": levels})
    message = f"{rollout.candidate} {'goes on' if goes_on else 'passed part of its review'}: {said}"
    return Change(
        state.but(rollout=rollout, hold=None if goes_on else state.hold), "review", message
    )


def abort(state: ServiceState, how: str) -> Change:
    assert state.rollout
    message = f"{state.rollout.candidate} {how}"
    ended = state.rollout.model_copy(update={"outcome": "aborted", "reason": message})
    return Change(state.but(rollout=ended, hold=None), "abort", message)


def breach_message(policy: Policy, rollout: Rollout, breach: Finding, exposed: Exposure) -> str:
    # A policy without a unit has no users to count.
    counts_users = exposed.users or not exposed.requests
    harm = count(exposed.users, "user") if counts_users else count(exposed.requests, "request")
    if rollout.canary:  # Gateways report the last users only after the kill.
        harm = f"at least {harm}"
    blame = ""
    grader = policy.graders.get(breach.check)
    if spec := grader or policy.judges.get(breach.check):
        owner, severity = spec.owner or policy.owner, f"{grader.severity} " if grader else ""
        blame = f" ({severity}{spec.failure_type}{f', owned by {owner}' if owner else ''})"
    return f"{rollout.candidate} rolled back: {_what(breach)}{blame}; {harm} exposed"


def _what(breach: Finding) -> str:
    if breach.check == "side_effect":
        return "it declared a side effect in a mirrored call"
    if breach.unit == "count":
        return f"{count(int(breach.estimate or 0), 'answer')} failed {breach.check}"
    estimate, lower = (figure(x, breach.unit) for x in (breach.estimate, breach.lower))
    bound = limit(breach.limit, breach.unit, is_floor=breach.limit_is_floor)
    if breach.unit == "value":
        run = f" (past it in {breach.n:,} readings in a row)" * (breach.n > 1)
        return f"monitor {breach.check} is {estimate}, limit {bound}{run}"
    check = breach.title
    scope = " on live traffic" if breach.live_only else ""
    return f"{check} {where(breach.slice)}{scope} is {estimate} (at least {lower}), limit {bound}"
