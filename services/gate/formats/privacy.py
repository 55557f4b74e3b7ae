"""Takes rows' text out of results, before a writer can print it."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ...core.model.report import ERROR, Outcome, Report, RowResult

WITHHELD = "(withheld)"


def without_restricted_text(report: Report, rows: Iterable[RowResult]) -> Iterator[RowResult]:
    verdicts = _verdicts(report)
    return (_blanked(row, verdicts) if row.sensitivity == "restricted" else row for row in rows)


def without_text(report: Report, rows: Iterable[RowResult]) -> Iterator[RowResult]:
    """For pull requests and CI logs, which more people read than the dataset."""
    verdicts = _verdicts(report)
    return (_blanked(row, verdicts) for row in rows)


def _verdicts(report: Report) -> set[str]:
    """The policy's words, which are no row's text."""
    return {ERROR, *(report.verdicts.labels if report.verdicts else ())}


def _blanked(row: RowResult, verdicts: set[str]) -> RowResult:
    def outcome(one: Outcome | None) -> Outcome | None:
        return one if one is None or one.actual in verdicts else replace(one, actual=WITHHELD)

    return replace(
        row,
        prompt=WITHHELD,
        slices=(),
        expected=row.expected if verdicts.issuperset(row.expected) else (WITHHELD,),
        baseline=outcome(row.baseline),
        candidate=outcome(row.candidate),
    )
