"""Keeps datasets: their immutable versions, each name's history, and who used a holdout."""

import re
from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..core.errors import BadInput, NotFound, Unavailable
from ..core.model.dataset import Dataset, Row
from ..core.words import count, suggestion
from .folder import Folder
from .labels import Labels
from .lines import check_count
from .options import Options
from .problems import some
from .reading import FORMATS, read
from .versions import FORMAT, Stored, check_format

Item = TypeVar("Item")

_NAME = re.compile(r"\w[\w.-]{0,99}")
_DIGEST = re.compile(r"[0-9a-f]{64}")


class Entry(Struct, frozen=True):
    """A version, as it came under a name."""

    name: str
    digest: str
    rows: int
    why: str
    at: datetime
    is_kept: bool
    """False for a file that was only opened, which is never a name's latest version."""


class Use(Struct, frozen=True):
    name: str
    digest: str
    purpose: str
    actor: str
    holdout_rows: int
    at: datetime


class _Log(Struct, Generic[Item]):
    version: int
    items: list[Item]


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name) or Path(name).suffix.lower() in FORMATS:
        raise BadInput(
            f"{name[:100]!r} cannot name a dataset: use up to 100 letters, digits, dots, "
            "dashes and underscores, without a file's extension"
        )


class Library:
    def __init__(self, folder: Path) -> None:
        self._folder = Folder(folder)

    def open(self, ref: str, options: Options = Options()) -> tuple[Dataset, list[str]]:  # noqa: B008
        """A file, NAME or NAME@DIGEST-PREFIX, with the notes on reading it."""
        if self.is_file(ref):
            path = Path(ref)
            imported = read(path, options)
            dataset = self.set_aside(path.stem, imported.rows, f"read from {path.name}")
            notes = imported.notes
        else:
            entry = self.find(ref)
            dataset, notes = replace(self.version(entry.digest), name=entry.name), []
            _check_options(dataset, options)
        if dataset.purged:
            notes.append(f"{count(len(dataset.purged), 'row')} of this version were purged")
        return dataset, notes

    def is_file(self, ref: str) -> bool:
        """No name has a slash or a format's extension, so a file never hides a kept dataset."""
        if "/" in ref or Path(ref).suffix.lower() in FORMATS:
            return True
        return not self.history(ref.partition("@")[0]) and Path(ref[:255]).is_file()

    def find(self, ref: str) -> Entry:
        """NAME, for its latest version, or NAME@DIGEST-PREFIX."""
        name, at, prefix = ref.partition("@")
        if not at:
            if entry := (latest := self.latest()).get(name):
                return entry
            hint = suggestion(name, latest) or "; see `lastgood dataset list`"
            raise NotFound(f"there is no dataset or file called {name!r}{hint}")
        found = {e.digest: e for e in self.history(name) if e.digest.startswith(prefix.lower())}
        if not prefix or len(found) != 1:
            which = "no version" if not (prefix and found) else count(len(found), "version")
            raise NotFound(f"{ref} matches {which}; see `lastgood dataset versions {name}`")
        return found.popitem()[1]

    def version(self, digest: str) -> Dataset:
        stored = self._load(digest)
        return stored.dataset(stored.name, digest)

    def save(self, name: str, rows: Iterable[Row], why: str) -> Dataset:
        """Makes these rows the name's latest version."""
        return self._keep(name, lambda: rows, why)

    def set_aside(self, name: str, rows: Iterable[Row], why: str) -> Dataset:
        """Stores these rows as a version that is not the name's latest."""
        stored = Stored.of(name, rows)
        with self._folder.locked():
            return self._store(stored, why, is_kept=False)

    def file_of(self, digest: str) -> Path:
        return self._folder.path / f"{digest}.jsonl"

    def change(self, name: str, edit: Callable[[list[Row]], Iterable[Row]], why: str) -> Dataset:
        """Saves an edit of the latest rows, none for a new name, with no other change between."""
        return self._keep(name, lambda: edit(self.latest_rows(name)), why)

    def check_changeable(self, name: str) -> None:
        """So that a bad name or a read-only folder shows before any costly work."""
        check_name(name)
        with self._folder.locked():
            pass

    def latest_rows(self, name: str) -> list[Row]:
        """A new name has none."""
        entry = self.latest().get(name)
        return self.version(entry.digest).rows if entry else []

    def history(self, name: str | None = None) -> list[Entry]:
        """Oldest first."""
        entries = self._log("history.json", _Log[Entry])
        return [entry for entry in entries if name in (None, entry.name)]

    def latest(self) -> dict[str, Entry]:
        """Each kept dataset's latest version."""
        return {entry.name: entry for entry in self.history() if entry.is_kept}

    def record_use(self, dataset: Dataset, purpose: str, actor: str, holdout_rows: int) -> None:
        use = Use(dataset.name, dataset.digest, purpose, actor, holdout_rows, datetime.now(UTC))
        with self._folder.locked():
            self._write_log("uses.json", [*self.uses(), use])

    def uses(self, name: str | None = None) -> list[Use]:
        """Oldest first. A name's uses include those of the same content under another name."""
        digests = {entry.digest for entry in self.history(name)}
        uses = self._log("uses.json", _Log[Use])
        return [use for use in uses if name in (None, use.name) or use.digest in digests]

    def purge(self, units: Collection[str]) -> dict[str, list[str]]:
        """Deletes the units' rows from every version. Returns their ids, by digest."""
        purged, wanted = {}, frozenset(units)
        with self._folder.locked():
            for file in sorted(self._folder.path.glob(f"{'?' * 64}.jsonl")):
                before = self._load(file.stem)
                after = before.without(wanted)
                if new := after.tombstones[len(before.tombstones) :]:
                    self._folder.write(file.name, after.encode())
                    purged[file.stem] = [tombstone.id for tombstone in new]
        return purged

    def _keep(self, name: str, rows: Callable[[], Iterable[Row]], why: str) -> Dataset:
        check_name(name)
        with self._folder.locked():
            stored = Stored.of(name, rows())
            check_count(len(stored.lines))
            return self._store(stored, why, is_kept=True)

    def _store(self, stored: Stored, why: str, *, is_kept: bool) -> Dataset:
        name, digest = stored.name, stored.digest()
        if self.file_of(digest).exists():
            # It has the order in which runs saw the rows, and knows which were purged.
            dataset = replace(self.version(digest), name=name)
        else:
            dataset = stored.dataset(name, digest)
            self._folder.write(f"{digest}.jsonl", stored.encode())
        history = self.history()
        known = [
            entry.digest for entry in history if (entry.name, entry.is_kept) == (name, is_kept)
        ]
        if digest not in (known[-1:] if is_kept else known):
            entry = Entry(name, digest, len(dataset.rows), why, datetime.now(UTC), is_kept)
            self._write_log("history.json", [*history, entry])
        return dataset

    def _load(self, digest: str) -> Stored:
        name = f"{digest}.jsonl"
        if not _DIGEST.fullmatch(digest) or (data := self._folder.read(name)) is None:
            raise NotFound(f"there is no dataset version {digest[:64]} in {self._folder.path}")
        try:
            if (stored := Stored.decode(data)).digest() != digest:
                raise ValueError("its rows no longer match its digest; delete it and import again")
        except ValueError as error:
            raise Unavailable(f"cannot use {self._folder.path / name}: {error}") from None
        return stored

    def _log(self, name: str, kind: type[_Log[Item]]) -> list[Item]:
        if (data := self._folder.read(name)) is None:
            return []
        try:
            check_format(data)
            return msgspec.json.decode(data, type=kind).items
        except ValueError as error:
            raise Unavailable(f"cannot use {self._folder.path / name}: {error}") from None

    def _write_log(self, name: str, items: list[Item]) -> None:
        self._folder.write(name, msgspec.json.encode(_Log(FORMAT, items)))


def _check_options(dataset: Dataset, options: Options) -> None:
    """A kept version cannot be read another way, but its labels must suit the service."""
    neutral = Options(
        verdicts=options.verdicts, answers=options.answers, keep_duplicates=options.keep_duplicates
    )
    if options != neutral:
        raise BadInput(f"{dataset.name} is already imported; options for reading apply to a file")
    if options.verdicts is None:
        return
    labels = Labels(options)
    if bad := [row for row in dataset.rows if labels.unknown(row.references)]:
        quotable = (labels.unknown(row.references)[0] for row in bad if not row.is_secret)
        example = next((f", such as {label[:40]!r}" for label in quotable), "")
        ids = some([row.id for row in bad if row.partition != "holdout"]) or "in the holdout"
        raise BadInput(
            f"{dataset.name}: {count(len(bad), 'row')} with an unknown label{example}: {ids}. "
            f"The verdicts are {labels.listed}; import it again with --label"
        )
