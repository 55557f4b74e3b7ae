"""Reads CSV as spreadsheets save it."""

import csv
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from ..core.errors import BadInput
from ..core.files.cells import plain
from .columns import IGNORE, REST, Columns, check_distinct, misspelt
from .labels import OR
from .lines import check_count, json_object
from .options import MAX_ROW_CHARACTERS, MAX_ROWS, Options
from .problems import BadRow, Problems, some
from .rows import Fields

_HEADER_WITHIN = 20
_JSON_COLUMNS = ("trace", "slices")


@dataclass(frozen=True)
class Header:
    delimiter: str
    line: int
    names: list[str]
    fields: list[str | None]

    @property
    def known(self) -> int:
        return len(set(self.fields) - {None})

    def check_width(self, cells: list[str]) -> None:
        width = len(self.names)
        while width and not self.names[width - 1]:
            width -= 1
        if any(cells[width:]):
            raise BadRow(
                f"more cells than the header's {width}; "
                f"put text that holds {self.delimiter!r} in double quotes"
            )


class BrokenSheet(Exception):
    """The line at which the quoting stopped making sense, and why."""


def read_csv(
    text: str, options: Options, problems: Problems, notes: list[str]
) -> Iterator[tuple[int, Fields]]:
    columns = Columns(options)
    header = find_header(text, columns.fields)
    if "input" not in header.fields:
        raise BadInput(
            f"{problems.name}: no column is headed `prompt` in the first {_HEADER_WITHIN} rows; "
            "add a header, or name the column of prompts: --column NAME=prompt"
        )
    notes += _check_header(header, columns, problems)
    records: list[tuple[int, list[str]]] = []
    try:
        records += islice(records_of(text, header.delimiter), MAX_ROWS + _HEADER_WITHIN + 1)
    except BrokenSheet as broken:
        problems.add(*broken.args)
    if above := [n for n, _ in records if n < header.line]:
        notes.append(f"skipped what stands above the header: line {some(above)}")
    check_count(len(records) - len(above) - 1)
    for n, cells in records[len(above) + 1 :]:
        try:
            if cells != header.names:  # As where two exports were joined.
                yield n, _fields(cells, header, options)
        except BadRow as problem:
            problems.add(n, problem)


def records_of(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "limit" in str(error):
            why = f"a cell is over the limit of {MAX_ROW_CHARACTERS:,} characters, or its quote"
            raise BrokenSheet(line, f"{why} is never closed") from None
        why = 'a quote is not closed at the end of its cell; inside a quoted cell, write " as ""'
        raise BrokenSheet(line, why) from None


def check_no_table(text: str, name: str) -> None:
    """Spreadsheets also save as .txt, whose every line would be taken for a prompt to allow."""
    header = find_header(text, Columns(Options()).fields)
    if "input" in header.fields and header.known > 1:
        raise BadInput(
            f"{name}:{header.line}: this is the header of a table, and TXT has one prompt a line; "
            "rename the file to .csv, or say which it is with --input-format"
        )


def find_header(text: str, fields_of: Callable[[list[str]], list[str | None]]) -> Header:
    """The early row, and the delimiter, that name most fields."""
    headers = []
    for delimiter in ",;\t|":
        with suppress(BrokenSheet):
            for line, names in islice(records_of(text[:100_000], delimiter), _HEADER_WITHIN):
                headers.append(Header(delimiter, line, names, fields_of(names)))
    return max(headers, key=lambda one: (one.known, -one.line), default=Header(",", 1, [], []))


def _check_header(header: Header, columns: Columns, problems: Problems) -> list[str]:
    try:
        check_distinct(header.names, header.fields)
    except BadRow as problem:
        problems.add(header.line, problem)
    for option in columns.absent(header.names):
        problems.add(header.line, f"{option}: no such column; there are {some(header.names, 30)}")
    pairs = zip(header.names, header.fields, strict=True)
    unused = [name for name, field in pairs if name and not field]
    for name in unused:
        if (meant := misspelt(name)) and meant not in header.fields:
            problems.add(
                header.line,
                f"unknown column {name!r}; did you mean {meant!r}? "
                f"If not, pass --column '{name}={IGNORE}'",
            )
    problems.check()
    return [f"columns not used: {some(unused)}; see --column and --slice"] if unused else []


def _fields(cells: list[str], header: Header, options: Options) -> Fields:
    header.check_width(cells)
    pairs = zip(header.fields, cells, strict=False)
    return parse_cells({field: plain(cell) for field, cell in pairs if field and cell}, options)


def parse_cells(cells: dict[str, str], options: Options) -> Fields:
    """Opens the cells that hold JSON, or several answers."""
    found: Fields = dict(cells)
    found.pop(IGNORE, None)
    for name in _JSON_COLUMNS:
        if name in found:
            found[name] = json_object(found[name], name)
    if options.answers and "reference" in found:
        found["reference"] = [answer.strip() for answer in found["reference"].split(OR)]
    return json_object(found.pop(REST), REST) | found if REST in found else found
