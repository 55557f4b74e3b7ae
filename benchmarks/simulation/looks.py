"""When the simulation looks at the evidence. The controller does so at every tick."""

import math
from itertools import count

from lastgood.core.stats import epochs

from . import world
from .rows import Row

TICKS_PER_SECOND = 10
EPOCH = next(
    ticks
    for ticks in count(1)
    if epochs.is_due(ticks / TICKS_PER_SECOND, world.REQUESTS_PER_SECOND * ticks / TICKS_PER_SECOND)
)
_GAPS = (*(EPOCH << n for n in range(5, -1, -1)), *(n for n in (10, 5, 2, 1) if EPOCH % n == 0))
"""The long ones land on the epochs that are kept longest."""


def pace(row: Row, stage: int, seconds: float, suspicious: bool) -> float:
    """The longest wait, in seconds. Looking late can only add to the bad answers served."""
    if not row.is_on(stage, seconds):
        return 1 if suspicious else math.inf
    if not row.is_bad:
        return 1 if suspicious else 2 if row.lasts < math.inf else math.inf
    percent = world.PERCENTS[stage]
    spoiled = world.bad_answers_per_second(row.event, bool(percent)) * (percent or 20) / 100
    return (0.25 if suspicious else 1) / spoiled if spoiled else math.inf


def next_look(tick: int, longest: float, event_begins: float) -> int:
    """Looks close in on a coming event, so that the epochs just before it exist as they would."""
    for gap in _GAPS:
        look = (tick // gap + 1) * gap
        if gap <= longest * TICKS_PER_SECOND and not tick < event_begins < look:
            return look
    return tick + 1
