"""The console's work on a whole dataset. It takes and gives little, since it may run apart."""

from typing import NamedTuple

from ..core.errors import NotFound
from ..core.model.dataset import Dataset
from ..core.words import count
from . import editing
from .editing import Filter
from .library import Library
from .options import Format, Options
from .problems import some
from .reading import read_bytes, read_one
from .writing import exported


class Upload(NamedTuple):
    name: str
    data: bytes


def add_row(library: Library, name: str, cells: dict[str, str], options: Options, by: str) -> str:
    changed = editing.add(library, name, read_one(cells, options).rows, f"{by} added a prompt")
    return _told(changed.dataset, f"added {count(changed.by, 'row')}", changed.notes)


def add_file(library: Library, name: str, file: Upload, options: Options, by: str) -> str:
    read = read_bytes(file.data, file.name, options)
    changed = editing.add(library, name, read.rows, f"{by} added {file.name}")
    return _told(changed.dataset, f"added {count(changed.by, 'row')}", read.notes + changed.notes)


def import_file(library: Library, name: str, file: Upload, options: Options, by: str) -> str:
    read = read_bytes(file.data, file.name, options)
    changed = editing.replace_all(library, name, read.rows, f"{by} imported {file.name}")
    told = f"imported {count(changed.by, 'row')}"
    return _told(changed.dataset, told, read.notes + changed.notes)


def remove(library: Library, name: str, ids: tuple[str, ...], by: str) -> str:
    """A holdout row is answered for as one that is not there."""
    rows = library.version(library.find(name).digest).rows
    if absent := sorted(set(ids) - {row.id for row in rows if row.partition != "holdout"}):
        raise NotFound(f"{name} has no row with the id {some(absent)}; nothing was removed")
    changed = editing.remove(library, name, Filter(ids=ids), f"{by} removed rows")
    told = f"removed {count(changed.by, 'row')}"
    return _told(changed.dataset, told, ["earlier versions keep what was removed"])


def export(library: Library, digest: str, which: Filter, form: Format) -> bytes:
    """With neither holdout nor restricted rows."""
    rows = [row for row in which.of(library.version(digest)) if not row.is_secret]
    return exported(rows, form).data


def _told(dataset: Dataset, what: str, notes: list[str]) -> str:
    return "\n".join((f"{what}: {dataset.name} has {count(len(dataset.rows), 'row')}", *notes))
