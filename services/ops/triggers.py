"""A monitor's alert kills the release that it is about, and never a later one."""

import hashlib
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from ..alerts.alert import one_line
from ..core.errors import NotFound, Refused
from ..core.model.audit import Decision
from ..core.model.base import Frozen
from ..core.model.state import ServiceState
from . import kill
from .context import Context

_TRAIL = 10_000
_CLOCK_SKEW = timedelta(minutes=1)


class Trigger(NamedTuple):
    began: datetime
    identity: str
    """With `began`, it tells a repeat from a new alert."""
    reason: str
    release: str | None


class Effect(Frozen):
    result: Literal["killed", "ignored", "refused"]
    message: str


def ignored(why: str) -> Effect:
    return Effect(result="ignored", message=f"nothing was killed: {why}")


async def fire(context: Context, service: str, triggers: Sequence[Trigger]) -> list[Effect]:
    """The effect of each, oldest first. Alerts about one release share one try, and one page."""
    context.require("kill")
    services = context.store.services
    state, now = await services.read(service), await services.now()
    # The usual alert is about the rollout under way, and then the kill need not wait for the trail.
    is_plain = all(_is_about_running(trigger, state) for trigger in triggers)
    trail = [] if is_plain else await services.history(service, _TRAIL)
    tried: dict[str, Effect] = {}

    async def effect_of(trigger: Trigger) -> Effect:
        if trigger.began > now + _CLOCK_SKEW:  # Its repeats would reach every release until then.
            why = f"it began in the future, at {trigger.began.isoformat()}; check the clocks"
            return await _refuse(context, state, trigger, None, why)
        if not (release := trigger.release or candidate_at(trigger.began, state, trail)):
            return ignored("no rollout was under way when the alert began, and it names no release")
        if not trigger.release and _was_in_shadow(trigger.began, state, trail):
            return ignored(f"{release} was in shadow when the alert began, and it names no release")
        if release in state.kills:
            return ignored(f"{release} is already killed")
        if retried_since(trigger.began, release, trail):
            return ignored(f"an operator retried {release} after the alert began")
        if release not in tried:
            tried[release] = await _kill(context, state, trigger, release)
        return tried[release]

    return [await effect_of(trigger) for trigger in sorted(triggers, key=lambda t: t[:2])]


def candidate_at(moment: datetime, state: ServiceState, trail: Sequence[Decision]) -> str | None:
    """The release that was rolling out then, in shadow or as a canary."""
    if state.running and state.running.started <= moment:
        return state.running.candidate
    start = None
    for decision in trail:
        if decision.at and decision.at > moment:
            break
        if decision.action == "start":
            start = decision
        elif start and _ends(start, decision, state):
            start = None
    return start.release if start else None


def retried_since(moment: datetime, release: str, trail: Sequence[Decision]) -> bool:
    killed = False
    for decision in trail:
        if decision.release == release and decision.action in ("start", "kill"):
            if killed and decision.action == "start" and decision.at and decision.at > moment:
                return True
            killed = decision.action == "kill"
    return False


def _was_in_shadow(moment: datetime, state: ServiceState, trail: Sequence[Decision]) -> bool:
    """Of the rollout that was under way then."""
    if state.running and state.running.step_started <= moment:
        return not state.running.canary
    for decision in reversed(trail):
        if decision.action in ("start", "step", "approve") and (decision.at or moment) <= moment:
            return decision.in_shadow
    return False


def _ends(start: Decision, decision: Decision, state: ServiceState) -> bool:
    latest = state.rollout
    if decision.action == "kill" and latest and latest.id == start.rollout:
        return decision.release in (latest.candidate, latest.baseline)
    # An earlier rollout's baseline is not on record, so any kill is taken to have ended it.
    return decision.action in ("promote", "abort", "kill")


def _is_about_running(trigger: Trigger, state: ServiceState) -> bool:
    rollout = state.running
    return bool(
        rollout
        and (rollout.started if trigger.release else rollout.step_started) <= trigger.began
        and trigger.release in (None, rollout.candidate)
    )


async def _kill(context: Context, state: ServiceState, trigger: Trigger, release: str) -> Effect:
    try:
        report = await kill.kill(context, state.service, release, one_line(trigger.reason, 500))
    except NotFound as error:
        return await _refuse(context, state, trigger, None, str(error))
    except Refused as error:
        return await _refuse(context, state, trigger, release, str(error))
    return Effect(result="killed" if report.changed else "ignored", message=report.message)


async def _refuse(
    context: Context, state: ServiceState, trigger: Trigger, release: str | None, why: str
) -> Effect:
    """On the record, which pages a person: the monitor believes that it has been dealt with."""
    message = f"an alert could not kill: {one_line(why, 400)} ({one_line(trigger.reason, 400)})"
    rollout = state.rollout
    decision = Decision(
        service=state.service,
        action="refuse",
        actor=context.actor,
        release=release,
        rollout=rollout.id if rollout and rollout.candidate == release else None,
        message=message,
    )
    cause = ascii((state.service, release, trigger.identity, trigger.began.timestamp()))
    await context.store.services.note(decision, hashlib.sha256(cause.encode()).hexdigest())
    return Effect(result="refused", message=message)
