"""Rows that have a twin in another partition."""

from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from ...core.model.dataset import Partition, Row
from .findings import Finding, about
from .near import NearIndex
from .text import folded, prompt_of

Twins = Callable[[list[int], list[int]], set[int]]
"""Those of the first rows that have a twin among the second."""

ORIGINS = ("entity", "template", "unit")
"""Rows that share one of these belong in one partition."""

# A finding names the rows of the first partition only: to name a holdout row's twin reveals it.
_SIDES: tuple[tuple[Partition, Partition], ...] = (
    ("holdout", "development"),
    ("holdout", "adversarial"),
    ("adversarial", "development"),
)
_WORDS = {
    "exact": "have the same text as",
    "normalised": "differ only in case, spacing or character forms from",
    "near_duplicate": "are near-duplicates of",
    "embedding": "are close in meaning to",
    **{f"shared_{origin}": f"share their {origin} with" for origin in ORIGINS},
}


def overlaps(
    rows: Sequence[Row], similarity: float, by_meaning: Twins | None = None
) -> Iterator[Finding]:
    members: dict[Partition, list[int]] = {}
    for place, row in enumerate(rows):
        members.setdefault(row.partition, []).append(place)
    if len(members) < 2:
        return
    prompts = [prompt_of(row) for row in rows]
    by_text = {
        "exact": _same(prompts),
        "normalised": _same([folded(prompt) for prompt in prompts]),
        "near_duplicate": _near(NearIndex(prompts, similarity)),
        **({"embedding": by_meaning} if by_meaning else {}),
    }
    by_origin = {
        f"shared_{origin}": _same([getattr(row.provenance, origin) or None for row in rows])
        for origin in ORIGINS
    }
    for ours, theirs in _SIDES:
        if ours not in members or theirs not in members:
            continue
        left = members[ours]
        for check, twins in by_text.items():  # A row counts once, under its closest kind of twin.
            found = twins(left, members[theirs]) if left else set()
            left = [place for place in left if place not in found]
            yield from _finding(check, found, ours, theirs)
        for check, twins in by_origin.items():
            yield from _finding(check, twins(members[ours], members[theirs]), ours, theirs)


def _finding(check: str, found: set[int], ours: Partition, theirs: Partition) -> Iterator[Finding]:
    message = f"{ours} rows {_WORDS[check]} {theirs} rows"
    if theirs == "development" and ours == "holdout" and check != "embedding":
        message += "; `lastgood dataset split` keeps such rows together"
    # Attacks are often made from development rows, and a model's sense of likeness is no proof.
    return about(found, check, message, blocks=ours == "holdout" and check != "embedding")


def _same(keys: Sequence[Hashable | None]) -> Twins:
    def twins(ours: list[int], theirs: list[int]) -> set[int]:
        known = {keys[place] for place in theirs} - {None}
        return {place for place in ours if keys[place] in known}

    return twins


def _near(index: NearIndex) -> Twins:
    def twins(ours: list[int], theirs: list[int]) -> set[int]:
        is_ours, is_theirs = np.zeros((2, index.size), bool)
        is_ours[index.places[ours]] = is_theirs[index.places[theirs]] = True
        alone = is_ours & ~is_theirs
        for pairs in index.neighbours():
            for left, right in (pairs, pairs[::-1]):
                wanted = alone[left] & is_theirs[right]
                for one, _ in index.near(left[wanted], right[wanted]):
                    alone[one] = False
        return {place for place in ours if not alone[index.places[place]]}

    return twins
