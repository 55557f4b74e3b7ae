"""Reads a dataset's file, in any of its formats, into rows."""

import io
from dataclasses import dataclass
from pathlib import Path, PurePath

from ..core.errors import BadInput, TooLarge
from ..core.model.dataset import Row
from ..core.words import count
from .duplicates import distinct
from .lines import read_jsonl, read_txt
from .options import MAX_BYTES, Format, Options
from .problems import BadRow, Problems, some
from .rows import Builder
from .sheets import check_no_table, parse_cells, read_csv

FORMATS: dict[str, Format] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".tsv": "csv",
    ".txt": "txt",
}


@dataclass(frozen=True)
class Imported:
    rows: list[Row]
    notes: list[str]
    """What was skipped or is missing, in words."""


def read(path: Path, options: Options = Options()) -> Imported:  # noqa: B008
    """Raises BadInput naming each bad line."""
    try:
        check_size(path.stat().st_size, str(path))
        with path.open("rb") as file:
            return read_bytes(file.read(MAX_BYTES + 1), str(path), options)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None


def read_bytes(data: bytes, name: str, options: Options = Options()) -> Imported:  # noqa: B008
    """As `read`, for an upload. The name gives the format, and stands in messages."""
    check_size(len(data), name)
    form, problems, builder = options.format or format_of(name), Problems(name), Builder(options)
    text = decoded(data, name, options.encoding)
    if not text or text.isspace():
        raise BadInput(f"{name}: holds no rows")
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise BadInput(f"{name}:{line}: holds a NUL character; delete it, or check --encoding")
    if form == "txt" and not options.format:
        check_no_table(text, name)
    notes: list[str] = []
    if form == "csv":
        records = read_csv(text, options, problems, notes)
    else:
        records = (read_txt if form == "txt" else read_jsonl)(text, options, problems)
    rows, lines = [], []
    for line, fields in records:
        try:
            rows.append(builder.row(fields))
            lines.append(line)
        except BadRow as problem:
            problems.add(line, problem)
    if unlabelled := [line for line, row in zip(lines, rows, strict=True) if not row.references]:
        notes.append(f"{count(len(unlabelled), 'row')} without a label: line {some(unlabelled)}")
    if not options.keep_duplicates:
        kept = distinct(rows, lambda n: f"line {lines[n]}")
        rows, notes = kept.rows, notes + kept.notes
        for n, conflict in kept.conflicts:
            problems.add(lines[n], conflict)
    problems.check()
    if not rows:
        raise BadInput(f"{name}: holds no rows")
    return Imported(rows, notes)


def read_one(cells: dict[str, str], options: Options) -> Imported:
    """A row typed in, its fields written as in a CSV's cells."""
    try:
        "".join(cells.values()).encode()
        return Imported([Builder(options).row(parse_cells(cells, options))], [])
    except BadRow as problem:
        raise BadInput(str(problem)) from None
    except UnicodeEncodeError:
        raise BadInput("the row is not UTF-8 text; check the terminal's encoding") from None


def format_of(name: str, flag: str = "--input-format") -> Format:
    if form := FORMATS.get(PurePath(name).suffix.lower()):
        return form
    raise BadInput(
        f"{name}: a dataset's file ends in .jsonl, .csv or .txt; use one of those, or pass {flag}"
    )


def check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"{name}: larger than the limit of {MAX_BYTES >> 20} MiB; split it")


def decoded(data: bytes, name: str, encoding: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding).read().removeprefix("\ufeff")
    except UnicodeError:
        raise BadInput(
            f"{name}: not {encoding} text; save it as UTF-8, or name its encoding, "
            "such as --encoding cp1252 or utf-16"
        ) from None
    except LookupError:
        raise BadInput(f"there is no text encoding called {encoding!r}") from None
