"""Kayenta's rule, re-implemented: Mann-Whitney tests on two series of per-minute values."""

from itertools import product
from typing import NamedTuple

import numpy as np
from lastgood.core.stats.betting import Flags, Floats

from .. import world
from . import metrics
from .metrics import Scraped

_Z = 2.3263
"""For a 98% interval."""
_TOLERANCE = 0.25
_STAGE = world.STAGE_SECONDS // 60
_COMPARABLE = _STAGE * (len(world.PERCENTS) - 1)
"""Minutes. At 100% the baseline has no traffic."""


class Setting(NamedTuple):
    each_stage: bool
    """The window starts again at each stage, and not once for the rollout."""
    points: int
    """Before the first judgement."""
    score: int
    """Under this, it fails."""
    critical: bool
    """Whether the overall metrics are."""
    tool: str = "Kayenta"

    @property
    def is_documented(self) -> bool:
        return self == Setting(False, 50, 95, False)

    def __str__(self) -> str:
        window = "a stage" if self.each_stage else "the rollout"
        critical = ", overall metrics critical" * self.critical
        return f"score {self.score}, from {self.points} points of {window}{critical}"


_WINDOWS = [
    *((True, start, n) for start in range(0, _COMPARABLE, _STAGE) for n in (5, 6, 8, 10)),
    *((False, 0, n) for n in range(_STAGE, _COMPARABLE + 1, _STAGE)),
]
_EACH_STAGE, _STARTS, _POINTS = np.array(_WINDOWS).T
SETTINGS = [
    Setting(*window, score, critical)
    for window, score, critical in product(
        ((True, 5), (True, 8), (True, 10), (False, 10), (False, 30), (False, 50)),
        (75, 85, 90, 92, 94, 95, 96, 98),
        (False, True),
    )
]
_JUDGED = np.array([(s.each_stage == _EACH_STAGE) & (s.points <= _POINTS) for s in SETTINGS])
_SCORES, _CRITICAL = np.array([(s.score, s.critical) for s in SETTINGS]).T


def high_and_low(ours: Floats, theirs: Floats) -> tuple[Flags, Flags]:
    """Series lie on the last axis, with NaN for no data."""
    shifts = np.sort((ours[..., None] - theirs[..., None, :]).reshape(*ours.shape[:-1], -1))
    m, n = (np.maximum((~np.isnan(side)).sum(axis=-1), 1) for side in (ours, theirs))
    ties = _ties(np.concatenate([ours, theirs], axis=-1))
    spread = np.sqrt(np.maximum(m * n / 12 * (m + n + 1 - ties / ((m + n) * (m + n - 1))), 0))
    outside = np.maximum(np.ceil(m * n / 2 - _Z * spread - 0.5).astype(int) - 1, 0)
    places = np.stack([outside, (m * n - 1) // 2, m * n // 2, m * n - 1 - outside], axis=-1)
    lower, *middle, upper = np.moveaxis(np.take_along_axis(shifts, places, axis=-1), -1, 0)
    tolerance = _TOLERANCE * np.abs(sum(middle) / 2)
    rise = np.nansum(ours, axis=-1) / m - np.nansum(theirs, axis=-1) / n
    return (lower > tolerance) & (rise >= 0), (upper < -tolerance) & (rise <= 0)


def _ties(values: Floats) -> Floats:
    """The sum of t**3 - t over each run of t equal values."""
    ordered, place = np.sort(values), np.arange(1, values.shape[-1])
    run = place - np.maximum.accumulate((ordered[..., 1:] != ordered[..., :-1]) * place, axis=-1)
    total: Floats = (3 * run * (run + 1)).sum(axis=-1)
    return total


def rollbacks(scraped: Scraped) -> Floats:
    """When each of `SETTINGS` fails the canary."""
    ours, theirs = (
        np.moveaxis(metrics.rates(sums, 60)[1], 0, -1).astype(np.float32, order="C")
        for sums in (scraped.candidate, scraped.baseline)
    )
    fails = np.zeros((len(_WINDOWS), *ours.shape[:-1]), bool)
    for points in set(_POINTS):
        windows = np.flatnonzero(points == _POINTS)
        minutes = _STARTS[windows, None] + np.arange(points)
        high, low = high_and_low(ours[..., minutes], theirs[..., minutes])
        for metric, direction in metrics.WORSE:
            fails[windows, :, metric] |= (high if direction > 0 else low)[:, metric].T
    scores, overall = 100 * (1 - fails.mean(axis=(1, 2))), fails[:, 0].any(axis=-1)
    failed = (scores < _SCORES[:, None]) | (overall & (_CRITICAL[:, None] > 0))
    return metrics.first_time(failed & _JUDGED, 60.0 * (_STARTS + _POINTS))
