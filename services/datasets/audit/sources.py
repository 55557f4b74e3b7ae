"""Gathers the rows to audit from files and kept datasets, and names them without quoting them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from ...core.model.dataset import Partition, Row
from ...core.redact import kinds_in
from ..library import Library
from ..options import Options
from ..reading import read
from ..versions import Stored


@dataclass
class Gathered:
    rows: list[Row] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    """Each row's place in its file, from 1."""

    def name(self, place: int) -> dict[str, str | int]:
        """An id can be made from the text, so that of a secret row is left out."""
        row = self.rows[place]
        where: dict[str, str | int] = {"dataset": self.files[place], "row": self.numbers[place]}
        is_hidden = row.is_secret or kinds_in(row.id) & {"key", "email"}
        return where if is_hidden else where | {"id": row.id}


def gather(
    library: Library, refs: Sequence[tuple[str, Partition | None]], options: Options, actor: str
) -> Gathered:
    """A partition takes in all of its source's development rows. Holdout use is recorded."""
    gathered = Gathered()
    for ref, partition in refs:
        if library.is_file(ref):  # Not through the library, which would keep a copy of any secret.
            kept = None
            rows = read(Path(ref), replace(options, partition=partition or options.partition)).rows
        else:
            kept, _ = library.open(ref)
            rows = kept.rows
        if partition:
            rows = [_placed(row, partition) for row in rows]
        if held := sum(row.partition == "holdout" for row in rows):
            if not kept:
                stored = Stored.of(Path(ref).stem, rows)
                kept = stored.dataset(stored.name, stored.digest())
            library.record_use(kept, "audit", actor, held)
        gathered.rows += rows
        gathered.files += [ref] * len(rows)
        gathered.numbers += range(1, len(rows) + 1)
    return gathered


def _placed(row: Row, partition: Partition) -> Row:
    return structs.replace(row, partition=partition) if row.partition == "development" else row
