"""95% intervals for what two releases did on the same fixed rows."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

_Z = 1.96
_DRAWS = 4_000

Counts = NDArray[np.float64]


def difference(n: int, gained: int, lost: int) -> tuple[float, float]:
    """For the change in a share of rows, by Bonett and Price's adjusted Wald method."""
    up, down = (gained + 1) / (n + 2), (lost + 1) / (n + 2)
    half = _Z * math.sqrt((up + down - (up - down) ** 2) / (n + 2))
    return max(up - down - half, -1), min(up - down + half, 1)


def resampled(table: Counts, figure: Callable[[Counts], Counts]) -> tuple[float, float]:
    """For the change in a figure of a 2x2 table, by the Bayesian bootstrap.

    `table` is rows by expected, baseline's and candidate's side. Half a row is added to each
    cell, so that releases which never differed do not get an interval of no width.
    """
    draws = np.random.default_rng(0).gamma(table + 0.5, size=(_DRAWS, *table.shape))
    lower, upper = np.quantile(
        figure(draws.sum(axis=2)) - figure(draws.sum(axis=3)), (0.025, 0.975)
    )
    return float(lower), float(upper)


def quantile(ordered: Sequence[float], share: float) -> tuple[float, float, float]:
    """Its lower bound, its value by nearest rank, and its upper bound."""
    n = len(ordered)
    spread = _Z * math.sqrt(n * share * (1 - share))
    lower, value, upper = (
        ordered[min(max(math.ceil(n * share + shift), 1), n) - 1] for shift in (-spread, 0, spread)
    )
    return lower, value, upper
