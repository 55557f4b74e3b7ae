"""Failures that come with being live, whichever release is.

A live call meets quotas, expired tokens and impatient clients that a mirrored call never does. Left
alone, those would count against the candidate in every pair that it served, and for it in the rest.
"""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

from ..model.evidence import Key, Pair, skipped
from ..model.policy import OVERALL


class Background(NamedTuple):
    """How much more often the baseline fails live than mirrored."""

    likely: float = 0
    at_most: float = 0


def backgrounds(counts: dict[Key, int]) -> dict[str, Background]:
    """By slice, where there is any."""
    asked: defaultdict[str, Counter[bool]] = defaultdict(Counter)
    failed: defaultdict[str, Counter[bool]] = defaultdict(Counter)
    turned_away = 0
    for key, n in counts.items():
        if pair := Pair.of(key.cell):
            live = not key.by_candidate
            asked[key.slice][live] += n
            failed[key.slice][live] += n * (pair.baseline < 0)
        elif key.cell == skipped("unauthorized"):
            turned_away += n
    found, everyone = {}, max(asked[OVERALL][True], 1)
    for name, calls in asked.items():
        # Those turned away are never mirrored, so their slices are not known.
        extra = turned_away * calls[True] / everyone
        live_failures, live_calls = failed[name][True] + extra, calls[True] + extra
        if live_failures:
            rate = live_failures / live_calls
            likely = rate - failed[name][False] / max(calls[False], 1)
            margin = 2 * math.sqrt(rate * (1 - rate) / live_calls)
            found[name] = Background(max(likely, 0), max(likely + margin, 0))
    return found
