"""Draws the cells that shadow would count in an interval."""

import random
from collections import Counter
from functools import cache
from itertools import product

import numpy as np
from lastgood.core.grading.pace import SLACK, Pace
from lastgood.core.grading.weight import UnitCap
from lastgood.core.model.evidence import FAILED, NOT_ASKED, Pair, Timing
from lastgood.core.stats.betting import Floats
from lastgood.core.stats.scorer import Scorer

from . import world
from .world import ALLOW, BLOCK, RANKS, SLICES, WARN, Conditions

_POLICY = world.policy()
_TIMED_PAIRS = 50_000
_SLOWER_FAILURES = 5


@cache
def timings(slowdown: float) -> dict[tuple[str, ...], float]:
    """How often `Pace` gives each set of cells. Ratios that no check reads are merged."""
    shared, theirs, ours = np.random.default_rng(0).normal(0, 0.5**0.5, (3, _TIMED_PAIRS))
    baseline, candidate = world.MEDIAN_SECONDS * np.exp(world.SPREAD * (shared + [theirs, ours]))  # noqa: RUF005
    pace = Pace("latency", _POLICY.latency_ratios)
    state = random.getstate()
    random.seed(0)  # Pace breaks ties at random.
    seen = Counter(
        tuple(map(_merged, pace.cells(((), False), one, other * slowdown, SLACK)))
        for one, other in zip(baseline.tolist(), candidate.tolist(), strict=True)
    )
    random.setstate(state)
    del seen[()]
    return {cells: n / seen.total() for cells, n in seen.items()}


@cache
def _merged(cell: str) -> str:
    timing, slow = Timing.of(cell), _POLICY.latency_ratios.index(_POLICY.checks.latency) + 1
    assert timing
    return Timing.cell(*timing[:3], slow if timing.ratios_passed >= slow else 0)


def _pair_rates(now: Conditions) -> dict[Pair, Floats]:
    """By [who served, slice], were each release to serve all traffic."""
    joint = np.stack([world.pairs(now, live) for live in (False, True)])
    rates: dict[Pair, Floats] = {}
    for baseline, candidate, again in product(RANKS, repeat=3):
        if (rate := joint[..., baseline, candidate, again]).any():
            pair = Pair(baseline, candidate, again if baseline >= WARN else NOT_ASKED)
            rates[pair] = rates.get(pair, 0) + rate
    cap, minute = UnitCap(_POLICY.unit_cap), round(now.flood * 60)
    for weight, n in Counter(cap.weigh("flood", True, 0) for _ in range(minute)).items():
        pair = Pair(BLOCK, ALLOW, NOT_ASKED if weight else BLOCK, weight)
        rates.setdefault(pair, np.zeros((2, SLICES)))[:, world.FLOODED] += n / 60
    return rates


class Traffic:
    """Arrivals are Poisson, and so is each cell's count; given the total, they are multinomial."""

    def __init__(self, now: Conditions) -> None:
        rates = _pair_rates(now)
        self._pairs = list(rates)
        self._rates = np.stack(list(rates.values()), axis=-1)
        self._timed = np.array([FAILED not in pair[:2] for pair in rates], int)
        self._kinds = sorted({*timings(1), *timings(now.live_slowdown)})
        self._chances = np.array(
            [
                [[timings(x).get(kind, 0) for kind in self._kinds] for x in slowdowns]
                for slowdowns in (world.slowdowns(now, False), world.slowdowns(now, True))
            ]
        )
        self.delay = _SLOWER_FAILURES if now.outage else _POLICY.timeout if now.timeouts else 0
        """Seconds by which the late cells come in after the rest."""
        self._late = {
            pair.cell
            for pair in rates
            if FAILED in ((pair.baseline, pair.again) if now.outage else (pair.candidate,))
        }

    @property
    def cells(self) -> set[str]:
        return {pair.cell for pair in self._pairs}.union(*self._kinds)

    def place(self, scorer: Scorer) -> None:
        """Lay the cells out as this scorer does, which must have learnt all that it will."""
        drawn = [(pair.cell,) for pair in self._pairs] + self._kinds
        self._places = np.array(
            [[cell in cells for cell in scorer.cells] for cells in drawn], float
        )
        self.prompt = np.array([cell not in self._late for cell in scorer.cells], float)

    def draw(self, rng: np.random.Generator, seconds: float, percent: float) -> Floats:
        """By [who served, slice, cell]; the overall slice comes first."""
        served = np.array([100 - percent, percent])[:, None, None] * (seconds / 100)
        pairs = rng.poisson(self._rates * served)
        timed = rng.multinomial(pairs @ self._timed, self._chances)
        by_slice = np.concatenate([pairs, timed], axis=-1, dtype=float) @ self._places
        return np.concatenate([by_slice.sum(axis=1, keepdims=True), by_slice], axis=1)
