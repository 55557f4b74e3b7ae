"""What lastgood answers when another controller moves the traffic, and asks whether it may."""

from typing import Literal

from .base import Frozen, Percent
from .state import ServiceState

Goal = Literal["start", "promotion"] | Percent
"""Where the controller wants to take the release: on trial, to a percent of users, or for good."""
Verdict = Literal["pass", "fail", "pending"]


class Ruling(Frozen):
    verdict: Verdict
    message: str


def rule(state: ServiceState, release: str, goal: Goal) -> Ruling:
    """Only the release's own rollout passes it, and no further than that has come."""
    verdict, message = _rule(state, release, goal)
    return Ruling(verdict=verdict, message=message)


def _rule(state: ServiceState, release: str, goal: Goal) -> tuple[Verdict, str]:
    if kill := state.kills.get(release):
        return "fail", kill.reason
    if goal == "start" and release == state.stable:
        # New code under the old name would otherwise pass on the old code's evidence.
        return "fail", f"{release} is already stable; a new revision needs a new release"
    if not state.rollout or state.rollout.candidate != release:
        return "pending", f"waiting for `lastgood rollout start {state.service} {release}`"
    if state.phase == "promoted":
        return "pass", f"{release} is promoted"
    if not state.running:
        return "fail", f"the rollout of {release} has ended: {state.reason}"
    if state.hold:
        # A controller has no way back to 0% but to give up.
        verdict: Verdict = "fail" if state.hold.ends_exposure else "pending"
        return verdict, f"{release} is held at {state.percent:g}% of users: {state.hold.why}"
    reached = goal == "start" or (goal != "promotion" and goal <= state.percent)
    return "pass" if reached else "pending", f"{release} may serve {state.percent:g}% of users"
