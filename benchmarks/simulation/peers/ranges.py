"""Flagger's and Argo Rollouts' rules, re-implemented: count the measurements outside a range.

Flagger counts the intervals in which any metric fails, and rolls back one interval after they reach
its threshold. Argo counts each metric's failures apart, and aborts at once.

Their users choose the ranges. Here each metric in each slice gets the tightest one that no healthy
run would have tripped, or one of a few near it. An interval with too few requests is passed over.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from lastgood.core.stats.betting import Flags, Floats
from numpy.typing import NDArray

from .. import world
from . import metrics
from .metrics import ENFORCED, ERRORS, LATENCY, WORSE, Scraped

_Singles = NDArray[np.float32]

_SAMPLINGS = (*product((10, 30, 60), (1, 40, 200)), (20, 200), (300, 1), (300, 40))
"""Seconds in an interval, and the fewest requests that it is judged on."""
_FAILURES = np.array([1, 2, 3, 4, 6, 10, 15])
_WIDTHS = (*product([0], (0.9, 1, 1.15, 1.3, 1.6, 2.5)), (2, 1), (4, 1), (6, 1.1), (6, 1.6))
"""Take the range that suits so many places fewer in `_FAILURES`, and widen it by this factor."""
_FEWER, _FACTORS = np.array(_WIDTHS).T
_RANGE_OF = np.maximum(np.arange(len(_FAILURES))[:, None] - _FEWER.astype(int), 0)


def _alone(slice_number: int, metric: int, direction: int) -> range:
    place = (slice_number + 1) * len(WORSE) + WORSE.index((metric, direction))
    return range(place, place + 1)


_OVERALL = -1
_WATCHED = {
    "all metrics": range((world.SLICES + 1) * len(WORSE)),
    "the overall metrics": range(len(WORSE)),
    "overall errors alone": _alone(_OVERALL, ERRORS, 1),
    "the overall enforced share alone": _alone(_OVERALL, ENFORCED, -1),
    "the 1% slice's enforced share alone": _alone(world.SMALLEST, ENFORCED, -1),
    "that slice's latency alone": _alone(world.SLOWED, LATENCY, 1),
}
_DOCUMENTED = {"Flagger": (60, 10), "Argo Rollouts": (300, 4)}


class Setting(NamedTuple):
    seconds: int
    least: int
    watched: str
    tool: str
    failures: int
    width: tuple[int, float]

    @property
    def is_documented(self) -> bool:
        schedule = self.seconds, self.failures
        return schedule == _DOCUMENTED[self.tool] and len(_WATCHED[self.watched]) > 1

    def __str__(self) -> str:
        least = f" with {self.least} requests" * (self.least > 1)
        return f"{self.watched}, each {self.seconds} s{least}, at failure {self.failures}"


SETTINGS = [
    Setting(*sampling, *rest)
    for sampling, *rest in product(_SAMPLINGS, _WATCHED, _DOCUMENTED, _FAILURES.tolist(), _WIDTHS)
]


def _excesses(scraped: Scraped) -> list[_Singles]:
    """For each sampling, by [slice and metric, interval]: how much worse than usual it was."""
    which, sign = np.array(WORSE).T
    found = {}
    for seconds in {seconds for seconds, _ in _SAMPLINGS}:
        requests, measured = metrics.rates(scraped.candidate, seconds)
        excess = np.fmax((measured - metrics.usual())[..., which] * sign, 0)
        series = excess.reshape(len(excess), -1).T.astype(np.float32, order="C")
        found[seconds] = series, requests.T.repeat(len(WORSE), axis=0)
    return [found[seconds][0] * (found[seconds][1] >= least) for seconds, least in _SAMPLINGS]


def tightest(scraped: Scraped) -> _Singles:
    """By [sampling, failures, slice and metric]: the range that this run just keeps."""
    return np.array([_nth_worst(excesses) for excesses in _excesses(scraped)])


def _nth_worst(excesses: _Singles) -> _Singles:
    """By [failures, series]; 0 where there are not that many intervals."""
    intervals = excesses.shape[1]
    worst = np.sort(excesses)[:, -np.minimum(_FAILURES, intervals)] * (intervals >= _FAILURES)
    return worst.T


def rollbacks(scraped: Scraped, ranges: _Singles) -> Floats:
    """When each of `SETTINGS` rolls back."""
    found = []
    for (seconds, _), excesses, kept in zip(_SAMPLINGS, _excesses(scraped), ranges, strict=True):
        limits = kept[_RANGE_OF] * _FACTORS[:, None].astype(np.float32)
        fails = excesses > limits[..., None]
        # The sums are the slow part, and few series fail often enough to need one.
        trips = np.nonzero(_nth_worst(excesses)[:, None] > limits)
        apart = np.full(limits.shape, np.inf)
        apart[trips] = _reaching(fails[trips], _FAILURES[trips[0]])
        for watched in _WATCHED.values():
            ours = slice(watched.start, watched.stop)
            pooled = _reaching(fails[:, :, ours].any(axis=2), _FAILURES[:, None])
            found += [(pooled + 1) * seconds, apart[..., ours].min(axis=-1) * seconds]
    return np.ravel(found)


def _reaching(fails: Flags, failures: np.ndarray) -> Floats:
    """After how many intervals there have been this many failures."""
    reached = fails.cumsum(axis=-1, dtype=np.int16) >= failures[..., None].astype(np.int16)
    return np.where(reached[..., -1], reached.argmax(axis=-1) + 1, np.inf)
