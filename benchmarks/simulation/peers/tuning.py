"""Runs every setting of every peer, and picks each one's best with hindsight."""

from typing import NamedTuple

import numpy as np
from lastgood.core.stats.betting import Floats

from .. import world
from ..rows import HEALTHY, ROWS, Row
from . import diffy, kayenta, metrics, ranges

SETTINGS = [*ranges.SETTINGS, *kayenta.SETTINGS, *diffy.SETTINGS]
TOOLS = tuple(dict.fromkeys(setting.tool for setting in SETTINGS))
FALSE_ROLLBACKS, CAUGHT = 0.01, 0.99


class Score(NamedTuple):
    rolled_back: float
    bad_answers: float


def calibrate(row: Row, runs: int, rng: np.random.Generator) -> Floats:
    """The tightest ranges that these healthy runs all keep."""
    kept: Floats = np.max([ranges.tightest(metrics.scrape(row, rng)) for _ in range(runs)], axis=0)
    return kept


def measure(row: Row, runs: int, rng: np.random.Generator, limits: Floats) -> Floats:
    """By [setting, field of `Score`]."""
    times = np.empty((runs, len(SETTINGS)))
    for run in range(runs):
        scraped = metrics.scrape(row, rng)
        times[run] = np.concatenate(
            [
                ranges.rollbacks(scraped, limits),
                kayenta.rollbacks(scraped),
                diffy.rollbacks(scraped),
            ]
        )
    in_time = times <= world.ROLLOUT_SECONDS
    return np.stack([in_time.mean(axis=0), metrics.bad_answers(row, times).mean(axis=0)], axis=-1)


class Peers:
    def __init__(self, measured: Floats) -> None:
        """From `measure`, for each of `ROWS`."""
        self._measured = measured
        self._false = measured[: len(HEALTHY), :, 0].max(axis=0)

    def score(self, row: Row, setting: int) -> Score:
        return Score(*self._measured[ROWS.index(row), setting].tolist())

    def documented(self, tool: str) -> int:
        return self._best([n for n in self._of(tool) if SETTINGS[n].is_documented], None)

    def tuned(self, tool: str, fault: Row | None = None) -> int:
        """For all the faults at once, or knowing which one will come."""
        return self._best(self._of(tool), fault)

    def best_for(self, fault: Row | None) -> int:
        return self._best(list(range(len(SETTINGS))), fault)

    def _of(self, tool: str) -> list[int]:
        return [n for n, setting in enumerate(SETTINGS) if setting.tool == tool]

    def _best(self, settings: list[int], fault: Row | None) -> int:
        """The fewest false rollbacks down to 1%, then the most caught, then the least harm."""
        faults = self._measured[[ROWS.index(fault)] if fault else slice(len(HEALTHY), None)]

        def rank(n: int) -> tuple[float, ...]:
            caught, harm = faults[:, n].T
            return max(self._false[n], FALSE_ROLLBACKS), -(caught >= CAUGHT).sum(), harm.sum()

        return min(settings, key=rank)
