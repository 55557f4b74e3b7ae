"""Divides development rows into those that a refiner may study, and those that measure it."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..core.model.dataset import Dataset, Partition, Row
from ..core.model.manifest import Release
from ..datasets.library import Library
from ..datasets.split import split
from .briefing import quoted


class Parts(NamedTuple):
    studied: list[Row]
    measuring: list[Row]


def divide(rows: Sequence[Row], release: Release) -> Parts:
    """Into halves, always the same, with related rows on one side."""
    # Holding nothing more out still moves the relatives of holdout rows, which would betray them.
    usable = [r for r in split(rows, 0) if r.partition == "development" and r.status == "active"]
    in_prompt = quoted(release, {"prompt": release.system_prompt or ""}, usable)

    def pinned(place: int, row: Row) -> Partition:
        """A split sets holdout rows aside with their relatives, and never adversarial ones."""
        if row.is_secret:
            return "holdout"
        return "adversarial" if place in in_prompt else "development"

    halves = split([replace(row, partition=pinned(n, row)) for n, row in enumerate(usable)], 0.5)
    parts = Parts([], [])
    for row, placed in zip(usable, halves, strict=True):
        (parts.measuring if placed.partition == "holdout" else parts.studied).append(row)
    return parts


def stored(library: Library, name: str, rows: Sequence[Row]) -> Dataset:
    """As a version that is no name's latest, so that its runs can be regraded and purged."""
    return library.set_aside(name, rows, "divided for refining")
