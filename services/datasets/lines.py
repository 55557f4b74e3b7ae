"""Reads the formats that have one row a line: JSONL and TXT."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from ..core.errors import BadInput, TooLarge
from ..core.model.dataset import ALLOWING, Row
from ..core.words import suggestion
from .columns import IGNORE, REST, Columns, check_distinct
from .options import MAX_ROW_CHARACTERS, MAX_ROWS, Options
from .problems import BadRow, Problems
from .rows import Fields

_MAX_DEPTH = 100


def read_txt(text: str, options: Options, problems: Problems) -> Iterator[tuple[int, Fields]]:
    for n, line in numbered_lines(text, problems):
        yield n, {"input": line} if options.answers else {"input": line, "reference": ALLOWING}


def read_jsonl(text: str, options: Options, problems: Problems) -> Iterator[tuple[int, Fields]]:
    if text.lstrip().startswith("["):
        raise BadInput(
            f"{problems.name}: starts as a JSON array; JSONL has one object a line, "
            "which `jq -c '.[]'` writes"
        )
    columns = Columns(options)
    seen: set[str] = set()

    @lru_cache(maxsize=1024)
    def fields_of(keys: tuple[str, ...]) -> list[str | None]:
        seen.update(keys)
        check_distinct(keys, fields := columns.fields(keys))
        return [None if field == REST else field for field in fields]

    for n, line in numbered_lines(text, problems):
        try:
            record = json_object(line, "a line")
            fields = fields_of(tuple(record))
            if None in fields:
                raise BadRow(_unknown(list(record)[fields.index(None)]))
            pairs = zip(fields, record.values(), strict=True)
            yield n, {f: value for f, value in pairs if f and f != IGNORE and value is not None}
        except BadRow as problem:
            problems.add(n, problem)
    for option in columns.absent(list(seen)):
        problems.add(1, f"{option}: no row has that field")


def json_object(text: str, what: str) -> dict[str, Any]:
    try:
        value = msgspec.json.decode(text)
        if text.count("{") + text.count("[") > _MAX_DEPTH and _depth(value) > _MAX_DEPTH:
            raise RecursionError
    except msgspec.DecodeError as error:
        raise BadRow(f"{what} should be one JSON object: {error}") from None
    except RecursionError:
        raise BadRow(f"{what} is nested deeper than {_MAX_DEPTH} levels") from None
    if not isinstance(value, dict):
        raise BadRow(f"{what} should be one JSON object, in braces")
    return value


def check_count(rows: int) -> None:
    if rows > MAX_ROWS:
        raise TooLarge(f"more rows than the limit of {MAX_ROWS:,}; split it")


def numbered_lines(text: str, problems: Problems) -> Iterator[tuple[int, str]]:
    # Not splitlines(), which also breaks at separators that a prompt may hold.
    lines = [line.strip() for line in text.split("\n")]
    check_count(len(lines) - lines.count(""))
    for n, line in enumerate(lines, 1):
        if len(line) > MAX_ROW_CHARACTERS:
            problems.add(n, f"longer than the limit of {MAX_ROW_CHARACTERS:,} characters")
        elif line:
            yield n, line


def _depth(value: object) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


@lru_cache(maxsize=1024)
def _unknown(key: str) -> str:
    name = key if key.replace("-", "_").isidentifier() and len(key) <= 40 else "NAME"
    hint = suggestion(key, Row.__struct_fields__)
    return f"unknown field {name!r}" + (
        hint or f"; pass --column {name}=FIELD, --column {name}={IGNORE} or --slice {name}"
    )
