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
    """A report holds no row's text, so the words in its confusion matrices are safe to show."""
    words = {ERROR}
    for side in filter(None, (report.baseline, report.candidate)):
        for expected, actual in side.confusion.items():
            words.update(expected.split("|"), actual)
    return words


def _blanked(row: RowResult, verdicts: set[str]) -> RowResult:
    def outcome(one: Outcome | None) -> Outcome | None:
        return one if one is None or one.actual in verdicts else replace(one, actual=WITHHELD)

    return replace(
        row,
        prompt=WITHHELD,
        expected=row.expected if verdicts.issuperset(row.expected) else (WITHHELD,),
        baseline=outcome(row.baseline),
        candidate=outcome(row.candidate),
    )
