"""Tests that stay valid however often they are looked at.

A gambler stakes a fixed part of their wealth on each outcome being above the limit. If the true
mean is at or under the limit the game is fair at best, so by Ville's inequality the wealth ever
reaches 1/alpha with probability at most alpha. Outcomes are -1, 0 or 1, so their three counts are
all that the test needs, and workers merge by adding integers.

Arrays hold the counts on their last axis. Evidence is given as the log of the wealth.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

OUTCOMES = np.array([-1.0, 0.0, 1.0])
BETS = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.55, 0.75, 0.95])
_EVENLY = np.full(len(BETS), 1 / len(BETS))
_SATURATED, _NOTHING = 600, 1e-9


def evidence_above(counts: Floats, limit: Floats) -> Floats:
    """That the mean is above the limit: the wealth, averaged over the bets."""
    return log_mean(np.einsum("...o,...ob->...b", counts, log_returns(limit)))


def log_returns(limit: Floats) -> Floats:
    """By [..., outcome, bet]."""
    limit = limit[..., None, None]
    returns: Floats = np.log1p(BETS * (OUTCOMES[:, None] - limit) / (1 + limit))
    return returns


def evidence_under(counts: Floats, limit: Floats) -> Floats:
    return evidence_above(counts[..., ::-1], -limit)


def evidence_in_windows(counts: Floats, limit: Floats, stakes: Floats) -> Floats:
    """By [window, test]: the wealth of a gambler who joined where each window begins."""
    window, test = _past_the_limit(counts, limit)
    wealth = np.full(counts.shape[:-1], -np.inf)
    wealth[window, test] = evidence_above(counts[window, test], limit[test]) + stakes[window]
    return wealth


def evidence_of_all_windows(
    counts: Floats, limit: Floats, stakes: Floats, returns: Floats
) -> Floats:
    """The windows' total wealth, given the limits' `log_returns`. It saturates."""
    window, test = _past_the_limit(counts, limit)
    by_bet = np.einsum("no,nob->nb", counts[window, test], returns.take(test, axis=0))
    wealth = np.exp(np.minimum(by_bet, _SATURATED)) @ _EVENLY * np.exp(stakes)[window]
    total: Floats = np.log(np.bincount(test, wealth, len(limit)) + _NOTHING)
    return total


def _past_the_limit(counts: Floats, limit: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """A gambler whose mean is within the limit has won nothing, and nearly all are such."""
    worse, better = counts[..., 2], counts[..., 0]
    past = worse - better > limit * (worse + better + counts[..., 1])
    window, test = np.divmod(np.flatnonzero(past), len(limit))
    return window, test


def evidence_of_excess(ours: Floats, theirs: Floats, share: Floats, factors: Floats) -> Floats:
    """By [..., factor]: that events fall on our side that many times more than its share allows.

    This compares two groups of requests, and not the two answers to one.
    """
    spread = np.log1p(share[..., None] * (factors - 1))
    wealth: Floats = ours[..., None] * np.log(factors) - (ours + theirs)[..., None] * spread
    return wealth


def evidence_of_odds(events: Floats, sizes: Floats, usual: Floats, factors: Floats) -> Floats:
    """By [test, factor]: that an event's odds are that many times higher on our side.

    Counts are by [ours or theirs, step, test]. Beside the bet that events fall on our side, there
    is one that the other requests fall on theirs. `usual` is a guess at the events' rate, which
    sizes the two bets and has no bearing on their fairness.
    """
    share = sizes[0] / np.maximum(sizes[0] + sizes[1], 1)
    fewer = 1 / (1 + usual[:, None] * (factors - 1))
    on_events = evidence_of_excess(events[0], events[1], share, factors * fewer)
    others = sizes - events
    on_others = evidence_of_excess(others[0], others[1], share, fewer)
    wealth: Floats = (on_events + on_others).sum(axis=0)
    return wealth


def log_mean(logs: Floats) -> Floats:
    peak = logs.max(axis=-1, keepdims=True)
    total: Floats = np.log(np.exp(logs - peak).sum(axis=-1)) + peak[..., 0]
    return total - math.log(logs.shape[-1])


def highest_shown(is_shown_above: Callable[[Floats], Flags], size: int) -> Floats:
    """For each test, the highest limit in -1..1 that the mean is shown to exceed."""
    low, high = np.full(size, -1.0), np.full(size, 1.0)
    for _ in range(16):
        middle = (low + high) / 2
        shown = is_shown_above(middle)
        low, high = np.where(shown, middle, low), np.where(shown, high, middle)
    return low


def samples_until(is_enough: Callable[[Floats], Flags], counts: Floats, shares: Floats) -> float:
    """How many more samples, in these shares, it takes; infinity if a billion would not do."""
    more = np.geomspace(1, 1e9, 700)
    enough = is_enough(counts + more[:, None] * shares)
    return float(more[enough.argmax()]) if enough.any() else math.inf
