"""Where production's traffic is not what the golden dataset was."""

import math

from ..core.words import percent
from .situation import Situation

_LEAST_REQUESTS = 200
_SHOWN = 3


def mix_warning(at: Situation) -> str | None:
    """Names the slices whose share is off by half, or by 20 points, beyond chance."""
    if not at.rollout.mix or (total := at.evidence.fates(None).eligible) < _LEAST_REQUESTS:
        return None
    departures = []
    for name, tested in at.rollout.mix.items():
        live = at.evidence.fates(None, name).eligible / total
        larger = max(live, tested)
        chance = 3 * math.sqrt(max(live * (1 - live), tested * (1 - tested)) / total)
        if (gap := abs(live - tested)) > max(min(larger / 2, 0.2), chance, 0.02):
            departures.append(
                (gap, f"{name} is {percent(live)} of traffic and {percent(tested)} of rows")
            )
    if not departures:
        return None
    worst = [said for _, said in sorted(departures, reverse=True)[:_SHOWN]]
    more = f", and {len(departures) - _SHOWN} more slices" if len(departures) > _SHOWN else ""
    return f"production differs from the gate's dataset: {', '.join(worst)}{more}"
