"""Writes rows in each format, so that reading the result gives the same rows."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from ..core.files.cells import safe
from ..core.model.dataset import Provenance, Row
from ..core.words import count
from .columns import REST, SLICE
from .labels import OR, is_to_allow
from .options import Format
from .rows import canonical, stated

_HEADINGS = {"input": "prompt", "reference": "expectedAction", "risk": "riskTier"}
_CATEGORY = f"{SLICE}category"
# Written even at their defaults, which an import's options could otherwise replace.
_ALWAYS = ("partition", "severity", "sensitivity", "status")
_FIRST = ("id", "input", "reference")
_ORDER = (
    *_FIRST, "risk", "context", _CATEGORY, "tags", "reasoning", "trace", "rubric", "task",
    *_ALWAYS, *Provenance.__struct_fields__,
)  # fmt: skip


@dataclass(frozen=True)
class Exported:
    data: bytes
    rows: int
    holdout_rows: int
    """If there are any, the caller records their use."""
    notes: list[str]


def exported(rows: Sequence[Row], form: Format, *, holdout: bool = False) -> Exported:
    notes = []
    allowed = [row for row in rows if holdout or row.partition != "holdout"]
    if n := len(rows) - len(allowed):
        notes.append(f"left out {count(n, 'holdout row')}; --holdout includes them, on the record")
    written = [row for row in allowed if form != "txt" or _fits_txt(row)]
    if n := len(allowed) - len(written):
        notes.append(f"left out {count(n, 'row')}: TXT holds only one-line prompts to be allowed")
    held = sum(row.partition == "holdout" for row in written)
    return Exported(_write(written, form), len(written), held, notes)


def _write(rows: Sequence[Row], form: Format) -> bytes:
    if form == "csv":
        return _csv(rows)
    return b"".join(
        (canonical(row) if form == "jsonl" else str(row.input).encode()) + b"\n" for row in rows
    )


def _fits_txt(row: Row) -> bool:
    """TXT is read as prompts to allow, so any other row would come back with the wrong label."""
    is_line = isinstance(row.input, str) and "\n" not in row.input and "\r" not in row.input
    return is_line and is_to_allow(row) and not (row.context or row.trace)


def _csv(rows: Sequence[Row]) -> bytes:
    records = [_cells(row) for row in rows]
    used = set(_FIRST).union(*records)
    columns = [name for name in _ORDER if name in used]
    columns += sorted(used.difference(_ORDER), key=lambda name: (name == REST, name))
    text = io.StringIO()
    # All quoted, or a spreadsheet that splits at semicolons could find a formula in mid-cell.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow("category" if c == _CATEGORY else _HEADINGS.get(c, c) for c in columns)
    writer.writerows([safe(record.get(name, "")) for name in columns] for record in records)
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel assumes a code page.


def _cells(row: Row) -> dict[str, str]:
    """A value that a cell would not give back exactly goes in the JSON column."""
    values: dict[str, Any] = {name: getattr(row, name) for name in _ALWAYS} | stated(row)
    if provenance := values.pop("provenance", None):
        values |= msgspec.to_builtins(provenance)
    if all(_is_heading(name) and _is_plain(value) for name, value in row.slices.items()):
        values |= {SLICE + name: value for name, value in values.pop("slices", {}).items()}
    if row.trace:
        values["trace"] = msgspec.json.encode(row.trace).decode()
    cells, rest = {}, {}
    for name, value in values.items():
        if name in ("reference", "tags"):
            items = row.references if name == "reference" else row.tags
            signs = OR if name == "reference" else ",;|"
            if all(_is_plain(item) and not any(s in item for s in signs) for item in items):
                cells[name] = f" {OR} ".join(items)
            else:
                rest[name] = items
        elif _is_plain(value):
            cells[name] = value
        else:
            rest[name] = value
    return cells | {REST: msgspec.json.encode(rest).decode()} if rest else cells


def _is_heading(name: str) -> bool:
    return _is_plain(name) and name == name.lower()


def _is_plain(value: object) -> bool:
    if not isinstance(value, str) or "\r" in value or "\0" in value:
        return False
    return value == value.strip() != ""
