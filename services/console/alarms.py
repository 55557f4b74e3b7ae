"""The routes through which a monitor kills a release, and the one that tries our own alerts."""

import asyncio
from collections import defaultdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import AwareDatetime, BaseModel, BeforeValidator, Field, ValidationError

from ..alerts.alert import one_line
from ..alerts.targets import OWN_LABEL
from ..core.errors import BadInput, Refused
from ..core.model.base import Frozen, Name
from ..ops import alerts, triggers
from ..ops.triggers import Effect, Trigger
from .api import Killer, Operator, Reason
from .errors import complaint

router = APIRouter(prefix="/api/v1")

State = Annotated[
    Literal["firing", "resolved"],
    BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value),
]
_RESOLVED = triggers.ignored("the alert is resolved, which revives nothing either")


class Alarm(Frozen):
    reason: Reason
    started_at: AwareDatetime
    """When it began firing: the same in every repeat."""
    release: Name | None = None
    status: State = "firing"


class Notification(BaseModel):
    """Alertmanager's, which gains fields with time. Each alert is read on its own."""

    alerts: list[Any]


class _Alert(BaseModel):
    status: State
    labels: dict[str, str]
    annotations: dict[str, str] | None = None
    began: AwareDatetime = Field(alias="startsAt")

    @property
    def trigger(self) -> Trigger:
        name = f"alert {self.labels.get('alertname', 'with no name')}"
        reason = ": ".join(filter(None, (name, (self.annotations or {}).get("summary"))))
        identity = str(sorted(self.labels.items()))
        return Trigger(self.began, identity, reason, self.labels.get("release") or None)


class _Address(BaseModel):
    service: Name


@router.post("/services/{service}/trigger")
async def trigger(caller: Killer, service: Name, body: Alarm) -> Effect:
    """Kills the release that is named, or else the candidate of the time when the alarm began."""
    if body.status == "resolved":
        return _RESOLVED
    alarm = Trigger(body.started_at, body.release or "", body.reason, body.release)
    [effect] = await triggers.fire(caller, service, [alarm])
    if effect.result == "refused":
        raise Refused(effect.message)
    return effect


@router.post("/triggers/alertmanager")
async def alertmanager(
    caller: Killer, body: Notification, service: Name | None = None
) -> list[Effect]:
    """Acts on every alert that it can, and only then fails for those that it could not.

    Alertmanager repeats after a 503, and logs and counts a 422. A refused kill is a 200, since
    a person has been told.
    """
    effects, problems = [], []
    firing: defaultdict[str, list[Trigger]] = defaultdict(list)
    for n, given in enumerate(body.alerts):
        try:
            alert = _Alert.model_validate(given)
            if OWN_LABEL in alert.labels:
                effects.append(triggers.ignored("the alert is lastgood's own"))
            elif alert.status == "resolved":
                effects.append(_RESOLVED)
            else:
                name = service or _Address.model_validate(alert.labels).service
                firing[name].append(alert.trigger)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, ("alerts", n, *first["loc"])))
            problems.append(f"{place}: {complaint(first)}")
    work = (triggers.fire(caller, name, group) for name, group in firing.items())
    for outcome in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(outcome, BadInput):
            problems.append(str(outcome))
        elif isinstance(outcome, BaseException):
            raise outcome
        else:
            effects += outcome
    if problems:
        lines = [one_line(problem, 300) for problem in problems[:10]]
        raise BadInput("\n".join([*lines, "the other alerts, if any, were acted on"]))
    return effects


@router.post("/services/{service}/alerts/test")
async def try_destinations(caller: Operator, service: Name) -> alerts.Trial:
    return await alerts.try_destinations(caller, service)
