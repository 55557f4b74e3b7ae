"""The datasets in the console's own data folder. This loop serves kills, so it does no reading."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from ..core.errors import BadInput, Refused, Unavailable
from ..core.model.access import RIGHTS
from ..core.model.dataset import Provenance, Row
from ..core.model.policy import Policy
from ..core.model.status import Outcome
from ..core.whereabouts import datasets_path
from ..datasets import chores
from ..datasets.chores import Upload
from ..datasets.editing import Filter
from ..datasets.index import Index, Stamp, index_of, rows_at, stamp_of, withheld
from ..datasets.library import Entry, Library, Use, check_name
from ..datasets.options import Format, Options
from .context import Context
from .effort import LIGHT, ROW, aside

_INDEXED_ROWS = 3_000_000
_RETRY = 60
"""Seconds until a version that could not be counted is tried again."""

_indexes: dict[str, Index] = {}
"""By digest, the least recently used first."""
_counts: dict[tuple[str, Stamp], asyncio.Task[Index | Unavailable]] = {}
"""Of the versions last listed. They keep no rows, so any number of datasets may have one."""


@dataclass(frozen=True)
class Listed:
    entry: Entry
    index: Index | None
    """None while it is being counted, or if there is trouble."""
    trouble: str = ""
    """Why its file cannot be used."""


@dataclass(frozen=True)
class Sheet:
    """A page of one version."""

    entry: Entry
    is_latest: bool
    index: Index
    matching: int
    start: int
    rows: list[Row]


async def names(context: Context) -> list[str]:
    context.require("read")
    return sorted(await asyncio.to_thread(_library().latest))


async def check_listed(context: Context, name: str) -> None:
    if name not in await names(context):
        raise BadInput(f"there is no dataset called {name[:100]!r}; pick one from the list")


async def listed(context: Context) -> list[Listed]:
    """It waits for no large dataset to be counted."""
    context.require("read")
    latest = await asyncio.to_thread(_library().latest)
    digests = {entry.digest for entry in latest.values()}
    for key in [key for key in _counts if key[0] not in digests]:
        del _counts[key]
    return [await _listed(entry) for _, entry in sorted(latest.items())]


async def sheet(context: Context, ref: str, which: Filter, page: int, size: int) -> Sheet:
    """Of NAME or NAME@DIGEST-PREFIX. Pages count from 1, and one past the end is the last."""
    context.require("read")
    library, rows = _library(), None
    entry = await asyncio.to_thread(library.find, ref)
    while rows is None:
        index = await _index(entry.digest)
        offsets = await asyncio.to_thread(index.matching, which)
        start = min(page - 1, max(len(offsets) - 1, 0) // size) * size
        wanted = offsets[start : start + size]
        rows = await asyncio.to_thread(rows_at, library, entry.digest, index.stamp, wanted)
    if "operate" not in RIGHTS[context.role]:
        rows = list(map(_for_a_viewer, rows))
    latest = (await asyncio.to_thread(library.latest)).get(entry.name)
    is_latest = bool(latest and latest.digest == entry.digest)
    return Sheet(entry, is_latest, index, len(offsets), start, rows)


async def versions(context: Context, name: str) -> tuple[list[Entry], list[Use]]:
    """And their recorded uses, both newest first."""
    context.require("read")
    library = _library()
    return await asyncio.to_thread(lambda: (library.history(name)[::-1], library.uses(name)[::-1]))


async def download(context: Context, ref: str, which: Filter, form: Format) -> tuple[Entry, bytes]:
    context.require("operate")
    library = _library()
    entry = await asyncio.to_thread(library.find, ref)
    size = (await asyncio.to_thread(stamp_of, library, entry.digest)).size
    return entry, await aside(size, partial(chores.export, library, entry.digest, which, form))


async def options_for(context: Context, service: str | None, options: Options) -> Options:
    """With the labels that a gate run of the service would know."""
    context.require("read")
    if not service:
        return options
    state = await context.store.services.read(service)
    verdicts = (await context.store.catalog.document(Policy, state.policy)).verdicts
    return replace(options, verdicts=verdicts.labels if verdicts else None, answers=not verdicts)


async def add_row(context: Context, name: str, cells: dict[str, str], options: Options) -> Outcome:
    context.require("operate")
    return await _change(
        name, partial(chores.add_row, _library(), name, cells, options, context.actor)
    )


async def upload(
    context: Context, name: str, file: Upload, options: Options, *, replacing: bool = False
) -> Outcome:
    context.require("operate")
    chore = chores.import_file if replacing else chores.add_file
    work = partial(chore, _library(), name, file, options, context.actor)
    return await _change(name, work, len(file.data))


async def remove(context: Context, name: str, ids: Collection[str], seen: str = "") -> Outcome:
    """`seen` is the version in which they were picked. In another, an id may be another row's."""
    context.require("operate")
    if not ids:
        raise BadInput("tick the rows to remove; nothing was removed")
    if seen and seen != (await asyncio.to_thread(_library().find, name)).digest:
        raise Refused(f"{name} had changed since you saw it, so nothing was removed; tick again")
    return await _change(name, partial(chores.remove, _library(), name, tuple(ids), context.actor))


def _library() -> Library:
    return Library(datasets_path())


def _for_a_viewer(row: Row) -> Row:
    """It keeps what rows are filtered by."""
    return msgspec.structs.replace(
        withheld(row),
        slices={name: value for name, value in row.slices.items() if name == "category"},
        provenance=Provenance(source=row.provenance.source),
    )


async def _change(name: str, work: Callable[[], str], size: int = 0) -> Outcome:
    check_name(name)
    library = _library()
    if before := (await asyncio.to_thread(library.latest)).get(name):
        size += before.rows * ROW  # Its file may be gone, and an import mends that.
    message = await aside(size, work)
    await _index((await asyncio.to_thread(library.find, name)).digest)  # For the page that follows.
    return Outcome(message=message)


async def _listed(entry: Entry) -> Listed:
    try:
        stamp = await asyncio.to_thread(stamp_of, _library(), entry.digest)
    except Unavailable as error:
        return Listed(entry, None, str(error))
    if not (counting := _counts.get((entry.digest, stamp))):
        counting = _counts[entry.digest, stamp] = asyncio.create_task(_count(entry.digest, stamp))
    if not counting.done() and stamp.size > LIGHT and entry.digest not in _indexes:
        return Listed(entry, None)
    found = await asyncio.shield(counting)
    return Listed(entry, found) if isinstance(found, Index) else Listed(entry, None, str(found))


async def _count(digest: str, stamp: Stamp) -> Index | Unavailable:
    try:
        return replace(await _index(digest), facets=[], offsets=())
    except Unavailable as error:
        asyncio.get_running_loop().call_later(_RETRY, _counts.pop, (digest, stamp), None)
        return error


async def _index(digest: str) -> Index:
    library = _library()
    stamp = await asyncio.to_thread(stamp_of, library, digest)
    if not (index := _indexes.pop(digest, None)) or index.stamp != stamp:
        index = await aside(stamp.size, partial(index_of, library, digest))
        while _indexes and sum(one.rows for one in _indexes.values()) > _INDEXED_ROWS:
            del _indexes[next(iter(_indexes))]
    _indexes[digest] = index
    return index
