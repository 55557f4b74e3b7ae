"""A test of a mean that stays valid however often it is looked at.

A gambler stakes a fixed part of their wealth on each outcome being above the limit. If the true
mean is at or under the limit the game is fair at best, so by Ville's inequality the wealth ever
reaches 1/alpha with probability at most alpha. Outcomes are -1, 0 or 1, so their three counts are
all that the test needs, and workers merge by adding integers.

Arrays hold the counts on their last axis, and everything broadcasts over the others.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

OUTCOMES = np.array([-1.0, 0.0, 1.0])
BETS = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.55, 0.75, 0.95])


def log_returns(limit: Floats) -> Floats:
    """The log of what one unit of wealth becomes, by [..., outcome, bet]."""
    limit = limit[..., None, None]
    returns: Floats = np.log1p(BETS * (OUTCOMES[:, None] - limit) / (1 + limit))
    return returns


def log_evidence(counts: Floats, returns: Floats) -> Floats:
    """The log of the evidence that the mean is above the limit: wealth, averaged over the bets."""
    return log_sum(np.einsum("...o,...ob->...b", counts, returns), axis=-1) - math.log(len(BETS))


def log_sum(logs: Floats, axis: int) -> Floats:
    peak = logs.max(axis, keepdims=True)
    total: Floats = np.log(np.exp(logs - peak).sum(axis)) + peak.squeeze(axis)
    return total


def mirrored(counts: Floats) -> Floats:
    """The counts of the negated outcomes: their mean is above -m when ours is under m."""
    return counts[..., ::-1]


def lower_bound(is_shown_above: Callable[[Floats], NDArray[np.bool_]], size: int) -> Floats:
    """For each test, the highest limit that the mean is shown to exceed; -1 if there is none."""
    low, high = np.full(size, -1.0), np.full(size, 1.0)
    for _ in range(16):
        middle = (low + high) / 2
        shown = is_shown_above(middle)
        low, high = np.where(shown, middle, low), np.where(shown, high, middle)
    return low
