"""Picks rows, and makes a dataset's next version by adding or removing some."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ..core.errors import BadInput, NotFound
from ..core.model.dataset import Dataset, Partition, Row, RowStatus
from ..core.words import count
from .audit.text import prompt_of
from .duplicates import distinct
from .library import Library
from .problems import some


@dataclass(frozen=True, kw_only=True)
class Filter:
    """A row must meet every condition that is given."""

    ids: tuple[str, ...] = ()
    source: str | None = None
    status: RowStatus | None = None
    category: str | None = None
    partition: Partition | None = None

    def of(self, dataset: Dataset) -> list[Row]:
        return [row for row in dataset.rows if self.matches(row)]

    def matches(self, row: Row) -> bool:
        return (
            (not self.ids or row.id in self.ids)
            and self.status in (None, row.status)
            and self.partition in (None, row.partition)
            and _is(self.source, row.provenance.source)
            and _is(self.category, row.slices.get("category"))
        )


@dataclass(frozen=True)
class Changed:
    dataset: Dataset
    by: int
    """How many rows came or went."""
    notes: list[str]


def add(library: Library, name: str, rows: Sequence[Row], why: str) -> Changed:
    """Starts the dataset if there is none. A row that it already has is skipped."""
    notes: list[str] = []
    before = 0

    def extended(old: list[Row]) -> list[Row]:
        nonlocal before
        before, together = len(old), [*old, *rows]

        def where(n: int) -> str:
            if n >= len(old):
                return f"new row {together[n].id}"
            return "a holdout row" if old[n].partition == "holdout" else f"row {old[n].id}"

        kept = distinct(together, where)
        if kept.conflicts:
            told = [f"{name}: {where(n)}: {conflict}" for n, conflict in kept.conflicts]
            raise BadInput(some(told, joiner="\n") + "\nnothing was added")
        notes.extend(kept.notes)
        return kept.rows

    dataset = library.change(name, extended, why)
    return Changed(dataset, len(dataset.rows) - before, notes)


def replace_all(
    library: Library, name: str, rows: Sequence[Row], why: str, partition: Partition | None = None
) -> Changed:
    """What is held out stays so, unless the rows have a holdout or were given a `partition`."""
    if partition or any(row.partition == "holdout" for row in rows):
        return Changed(library.save(name, rows, why), len(rows), [])
    dataset = library.change(name, lambda latest: still_held(rows, latest), why)
    held = sum(row.partition == "holdout" for row in dataset.rows)
    return Changed(dataset, len(rows), [f"kept {count(held, 'row')} in the holdout"] * bool(held))


def still_held(rows: Sequence[Row], latest: Sequence[Row]) -> list[Row]:
    """So that importing or splitting a file or an old version frees no held row."""
    held = {prompt_of(row) for row in latest if row.partition == "holdout"}
    return [
        replace(row, partition="holdout")
        if row.partition == "development" and prompt_of(row) in held
        else row
        for row in rows
    ]


def remove(library: Library, name: str, which: Filter, why: str) -> Changed:
    """Earlier versions keep the rows."""
    if which == Filter():
        raise BadInput("say which rows: give their ids, --source, --status or --category")
    library.find(name)
    before = 0

    def others(old: list[Row]) -> list[Row]:
        nonlocal before
        before = len(old)
        if absent := sorted(set(which.ids) - {row.id for row in old}):
            raise NotFound(f"{name} has no row with the id {some(absent)}; nothing was removed")
        if len(kept := [row for row in old if not which.matches(row)]) == before:
            raise NotFound(f"no row of {name} matches; see `lastgood dataset list {name}`")
        return kept

    dataset = library.change(name, others, why)
    return Changed(dataset, before - len(dataset.rows), [])


def _is(wanted: str | None, value: str | None) -> bool:
    return wanted is None or wanted.casefold() == (value or "").casefold()
