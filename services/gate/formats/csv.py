"""A line for each row, for a spreadsheet."""

import csv
from collections.abc import Iterable
from typing import TextIO

from ...core.files.cells import safe
from ...core.model.report import Outcome, Report, RowResult
from .privacy import without_restricted_text

_ROW = ("id", "prompt", "severity", "slices", "expected", "expected_risk", "change", "weakened")
_OUTCOME = ("actual", "passed", "score", "risk", "failures", "seconds", "cost")

Cell = str | float | None


def write_csv(report: Report, rows: Iterable[RowResult], out: TextIO) -> None:
    """The candidate's columns have plain names, and the baseline's start with `baseline_`."""
    writer = csv.writer(out)
    writer.writerow((*_ROW, *_OUTCOME, *(f"baseline_{name}" for name in _OUTCOME)))
    for row in without_restricted_text(report, rows):
        cells = (*_row(row), *_outcome(row.candidate), *_outcome(row.baseline))
        writer.writerow([safe(cell) if isinstance(cell, str) else cell for cell in cells])


def _row(row: RowResult) -> tuple[Cell, ...]:
    expectation = "|".join(row.expected), row.expected_risk
    change = row.change, _flag(row.weakened)
    return row.id, row.prompt, row.severity, "|".join(row.slices), *expectation, *change


def _outcome(one: Outcome | None) -> tuple[Cell, ...]:
    if one is None:
        return (None,) * len(_OUTCOME)
    failures, seconds = "|".join(one.failures), round(one.seconds, 6)
    return one.actual, _flag(one.passed), one.score, one.risk, failures, seconds, one.cost


def _flag(value: bool) -> str:
    return "true" if value else "false"
