"""Sets a holdout aside, without parting rows that give each other away."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from msgspec.structs import replace

from ..core.model.dataset import Row
from .audit.near import SIMILARITY, NearIndex, Places
from .audit.overlap import ORIGINS
from .audit.text import prompt_of


def split(
    rows: Sequence[Row], share: float, seed: int = 0, similarity: float = SIMILARITY
) -> list[Row]:
    """Moves development rows until about `share` of the rows, adversarial ones aside, are held out.

    A holdout row stays one, and its group joins it. The relatives of an adversarial row stay put.
    """
    held: set[int] = set()
    free: list[list[int]] = []
    owed: dict[Hashable, float] = defaultdict(float)
    """How many rows of each stratum the holdout lacks, of the groups that are placed so far."""

    def settle(group: list[int], strata: Counter[Hashable], *, hold: bool) -> None:
        held.update(group if hold else ())
        for stratum, size in strata.items():
            owed[stratum] += (share - hold) * size

    for group in _groups(rows, similarity):
        partitions = {rows[place].partition for place in group}
        movable = [place for place in group if rows[place].partition != "adversarial"]
        if partitions == {"development"}:
            free.append(group)
        else:
            settle(movable, _strata(rows, movable), hold="holdout" in partitions)

    def turn(group: list[int]) -> tuple[int, bytes]:
        """Large groups go first, so that small ones can even out what they leave."""
        first = min(rows[place].id for place in group)
        return -len(group), hashlib.sha256(f"{seed}:{first}".encode()).digest()

    room = share * sum(row.partition != "adversarial" for row in rows)
    for group in sorted(free, key=turn):
        strata = _strata(rows, group)
        # Whether holding it out leaves the smaller sum of squares of what is owed.
        evens = sum(size * (owed[s] + (share - 0.5) * size) for s, size in strata.items()) > 0
        settle(group, strata, hold=evens and len(held) + len(group) / 2 <= room)
    return [replace(row, partition="holdout") if i in held else row for i, row in enumerate(rows)]


def _strata(rows: Sequence[Row], group: list[int]) -> Counter[Hashable]:
    sizes: Counter[Hashable] = Counter()
    for row in (rows[place] for place in group):
        sizes.update(("all", frozenset(row.references)))
        sizes.update(row.slices.items())
    return sizes


def _groups(rows: Sequence[Row], similarity: float) -> list[list[int]]:
    """Rows that any chain of like texts and shared origins connects."""
    index = NearIndex([prompt_of(row) for row in rows], similarity)
    forest = _Forest(index.size)
    first: dict[tuple[str, str], int] = {}
    for row, text in zip(rows, index.places.tolist(), strict=True):
        for origin in ORIGINS:
            if value := getattr(row.provenance, origin):
                forest.join(text, first.setdefault((origin, value), text))
    for left, right in index.neighbours():
        roots = forest.roots()
        apart = roots[left] != roots[right]
        for one, other in index.near(left[apart], right[apart]):
            forest.join(one, other)
    groups: dict[int, list[int]] = defaultdict(list)
    for place, root in enumerate(forest.roots()[index.places].tolist()):
        groups[root].append(place)
    return list(groups.values())


class _Forest:
    """Disjoint sets."""

    def __init__(self, size: int) -> None:
        self._parents: Places = np.arange(size)

    def join(self, one: int, other: int) -> None:
        low, high = sorted((self._root(one), self._root(other)))
        self._parents[high] = low

    def roots(self) -> Places:
        while not np.array_equal(above := self._parents[self._parents], self._parents):
            self._parents = above
        return self._parents

    def _root(self, node: int) -> int:
        while (parent := self._parents[node]) != node:
            self._parents[node] = self._parents[parent]
            node = int(parent)
        return node
