"""The changes to a service's state, each with the words that go into its audit record."""

from datetime import datetime
from typing import NamedTuple

from ..core.model.audit import Action, Decision, Finding
from ..core.model.policy import Policy
from ..core.model.state import Hold, HoldKind, ServiceState
from ..core.model.status import Exposure
from ..core.words import count, percent
from .advance import where


class Change(NamedTuple):
    state: ServiceState
    action: Action
    message: str

    def by(self, actor: str, findings: tuple[Finding, ...] = ()) -> Decision:
        rollout = self.state.rollout
        return Decision(
            service=self.state.service,
            action=self.action,
            actor=actor,
            message=self.message,
            release=rollout.candidate if rollout else self.state.stable,
            rollout=rollout and rollout.id,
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
    return Change(state.but(rollout=rollout, lineage=lineage, hold=None), "promote", message)


def hold(state: ServiceState, kind: HoldKind, why: str, now: datetime) -> Change:
    assert state.rollout
    held = state.but(hold=Hold(kind=kind, why=why, since=now))
    message = f"{state.rollout.candidate} held at {held.percent:g}% of users: {why}"
    return Change(held, "pause" if kind == "paused" else "hold", message)


def breach_message(candidate: str, breach: Finding, exposed: Exposure) -> str:
    scope = " on live traffic" if breach.live_only else ""
    # A policy without a unit has no users to count.
    counts_users = exposed.users or not exposed.requests
    harm = count(exposed.users, "user") if counts_users else count(exposed.requests, "request")
    return (
        f"{candidate} rolled back: {breach.check} {where(breach.slice)}{scope} is "
        f"{percent(breach.estimate or 0)} (at least {percent(breach.lower or 0)}), "
        f"limit {percent(breach.limit)}; {harm} exposed"
    )
