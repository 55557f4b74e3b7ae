"""Diffy's rule, re-implemented: the candidate differs more than the baseline does from itself.

Diffy has no rollback, so a flag counts as one. It is sent a mirror of all traffic throughout.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from lastgood.core.stats.betting import Floats

from .. import world
from . import metrics
from .metrics import Scraped


class Setting(NamedTuple):
    first: int
    """The minute from which it is read, at every scrape."""
    sliced: bool
    absolute: float
    tool: str = "Diffy"

    @property
    def is_documented(self) -> bool:
        return self == Setting(10, False, 0.0003)

    def __str__(self) -> str:
        where = "by slice" if self.sliced else "overall"
        return f"over {self.absolute:.2%} {where}, from minute {self.first}"


_RELATIVE = 1.5
_ABSOLUTE = (0.0003, 0.01, 0.02, 0.025, 0.03, 0.04, 0.05, 0.08, 0.15, 0.7)
SETTINGS = [Setting(*s) for s in product((1, 10, 20, 30, 40, 50, 60), (False, True), _ABSOLUTE)]
_TIMES = (
    np.arange(1.0, 1 + world.ROLLOUT_SECONDS // metrics.SCRAPE_SECONDS) * metrics.SCRAPE_SECONDS
)
_FIRST, _SLICED = np.array([s[:2] for s in SETTINGS]).T
_LIMITS = np.array([s.absolute for s in SETTINGS])


def rollbacks(scraped: Scraped) -> Floats:
    """When each of `SETTINGS` flags the candidate."""
    total, raw, noise = np.moveaxis(scraped.differences.cumsum(axis=0), -1, 0)
    excess = np.where(raw > _RELATIVE * noise, (raw - noise) / np.maximum(total, 1), 0)
    worst = np.stack([excess[:, 0], excess.max(axis=1)])[_SLICED]
    return metrics.first_time((worst > _LIMITS[:, None]) & (60 * _FIRST[:, None] <= _TIMES), _TIMES)
