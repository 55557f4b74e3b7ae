"""What a monitor's readings mean: a pure function of the policy, the readings and the time."""

import math
from typing import NamedTuple

from ..core.model.audit import Finding, Result
from ..core.model.monitors import Monitor, Reading
from ..core.model.policy import Policy
from ..core.model.slicing import OVERALL
from ..core.words import duration, figure, limit


class Standing(NamedTuple):
    finding: Finding
    lacks: str | None
    """What keeps it from being clear."""


def reading_of(monitor: Monitor, values: list[float], at: float) -> Reading:
    """The worst series decides. NaN is what an idle one's ratio gives, so it counts as absent."""
    worst = max(filter(math.isfinite, values), key=monitor.excess, default=None)
    if worst is not None and monitor.excess(worst) > 0:
        return Reading(at=at, since=at, side="past", value=worst)
    if any(map(math.isinf, values)):
        return no_reading("the query gave infinity, as a division by zero does", at)
    if worst is None:
        return no_reading(f"the query gave {'NaN' if values else 'no data'}", at)
    return Reading(at=at, since=at, side="within", value=worst)


def no_reading(problem: str, at: float) -> Reading:
    return Reading(at=at, since=at, side="unknown", problem=problem)


def standing(
    policy: Policy, name: str, reading: Reading | None, stage_began: float, now: float | None
) -> Standing:
    """`now` is None once the rollout has ended, when its last readings no longer age."""
    monitor = policy.monitors[name]
    result, lacks = _judge(monitor, reading, stage_began, now)
    value = reading.value if reading else None
    finding = Finding(
        check=name,
        slice=OVERALL,
        n=reading.n if reading and value is not None else 0,
        estimate=value,
        lower=value,
        upper=value,
        limit=monitor.limit,
        limit_is_floor=monitor.min is not None,
        unit="value",
        result=result,
        observed=policy.only_observes(name, OVERALL),
    )
    return Standing(finding, lacks and f"monitor {name} {lacks}")


def _judge(
    monitor: Monitor, reading: Reading | None, stage_began: float, now: float | None
) -> tuple[Result, str | None]:
    if not reading:
        return "undecided", "has not been read yet"
    if now is not None and now - reading.at > monitor.stale_after:
        return "undecided", f"was last read {duration(now - reading.at)} ago"
    if reading.side == "unknown":
        return "undecided", f"has no reading: {reading.problem}"
    if reading.side == "past":
        bound = limit(monitor.limit, "value", is_floor=monitor.min is not None)
        sustained = reading.at - reading.since >= monitor.duration
        why = f"is {figure(reading.value, 'value')}, limit {bound}"
        return "breach" if sustained else "undecided", why
    # A stage is cleared only by what was read at its own exposure.
    if (left := monitor.duration - (reading.at - max(reading.since, stage_began))) > 0:
        return "undecided", f"must stay within its limit for {duration(left)} more"
    return "clear", None
