"""The report as it was signed, and its rows under `results`."""

from collections.abc import Iterable
from typing import TextIO

import msgspec

from ...core.model.manifest import as_written
from ...core.model.report import Report, RowResult
from .privacy import without_restricted_text


def write_json(report: Report, rows: Iterable[RowResult], out: TextIO) -> None:
    out.write(as_written(report).removesuffix("}") + ',"results":[')
    separator = "\n"
    for row in without_restricted_text(report, rows):
        out.write(separator + msgspec.json.encode(row).decode())
        separator = ",\n"
    out.write("\n]}\n")
