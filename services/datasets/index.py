"""Where a version's rows lie in its file, so that a page of them is read without the rest.

An index holds no row's text, and knows when a purge has rewritten the file.
"""

import os
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from typing import BinaryIO, NamedTuple

import msgspec

from ..core.errors import Unavailable
from ..core.model.dataset import MIN_ROWS, Row
from .editing import Filter
from .library import Library


class Stamp(NamedTuple):
    inode: int
    modified: int
    size: int


class Facets(NamedTuple):
    """What a row is filtered by, case folded."""

    source: str
    status: str
    category: str


@dataclass(frozen=True)
class Index:
    stamp: Stamp
    rows: int
    active: int
    holdout: int
    restricted: int
    """Outside the holdout."""
    purged: int
    sources: list[str]
    """Commonest first, as are `categories`."""
    categories: list[str]
    facets: list[Facets]
    """Of each row outside the holdout, as are `offsets`."""
    offsets: Sequence[int]

    @property
    def is_too_small(self) -> bool:
        return self.active < MIN_ROWS

    def matching(self, which: Filter) -> list[int]:
        """Their offsets."""
        found = list(zip(self.facets, self.offsets, strict=True))
        for n, wanted in enumerate((which.source, which.status, which.category)):
            if wanted is not None:
                folded = wanted.casefold()
                found = [one for one in found if one[0][n] == folded]
        return [offset for _, offset in found]


def withheld(row: Row) -> Row:
    """Without anything that a person wrote, but for its id."""
    return Row(
        id=row.id,
        input="",
        risk=row.risk,
        partition=row.partition,
        severity=row.severity,
        sensitivity=row.sensitivity,
        status=row.status,
    )


def index_of(library: Library, digest: str) -> Index:
    """If a purge comes meanwhile, the stamp is that of the old file, so the index is never used."""
    with _opened(library, digest) as (file, stamp):
        dataset = library.version(digest)
        placed = zip(dataset.rows, accumulate(map(len, file)), strict=False)
        listed = [(_discreet(row), at) for row, at in placed if row.partition != "holdout"]
    sources = [row.provenance.source or "" for row, _ in listed]
    categories = [row.slices.get("category", "") for row, _ in listed]
    facets = [
        Facets(source.casefold(), row.status, category.casefold())
        for (row, _), source, category in zip(listed, sources, categories, strict=True)
    ]
    shared = {one: one for one in facets}
    return Index(
        stamp=stamp,
        rows=len(dataset.rows),
        active=sum(row.status == "active" for row in dataset.rows),
        holdout=len(dataset.rows) - len(listed),
        restricted=sum(row.is_secret for row, _ in listed),
        purged=len(dataset.purged),
        sources=_commonest(sources),
        categories=_commonest(categories),
        facets=[shared[one] for one in facets],
        offsets=array("Q", [at for _, at in listed]),
    )


def stamp_of(library: Library, digest: str) -> Stamp:
    with _opened(library, digest) as (_, stamp):
        return stamp


def rows_at(library: Library, digest: str, seen: Stamp, offsets: Sequence[int]) -> list[Row] | None:
    """Restricted ones are withheld. None if the file is no longer the one that was indexed."""
    with _opened(library, digest) as (file, stamp):
        if stamp != seen:
            return None
        rows = []
        for offset in offsets:
            file.seek(offset)
            rows.append(_discreet(msgspec.json.decode(file.readline(), type=Row)))
        return rows


def _discreet(row: Row) -> Row:
    return withheld(row) if row.is_secret else row


def _commonest(values: list[str]) -> list[str]:
    return [value for value, _ in Counter(filter(None, values)).most_common(200)]


@contextmanager
def _opened(library: Library, digest: str) -> Iterator[tuple[BinaryIO, Stamp]]:
    path = library.file_of(digest)
    try:
        with path.open("rb") as file:
            stat = os.fstat(file.fileno())
            yield file, Stamp(stat.st_ino, stat.st_mtime_ns, stat.st_size)
    except OSError as error:
        raise Unavailable(f"cannot read {path}: {error.strerror}") from None
