"""JUnit XML, which is red in a CI viewer exactly when the report says hold."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, TextIO
from xml.sax.saxutils import quoteattr

from ...core.model.report import Report, RowResult
from . import wording
from .privacy import without_text


class _Case(NamedTuple):
    group: str
    name: str
    result: Literal["passed", "failure", "skipped"]
    message: str


def write_junit(report: Report, rows: Iterable[RowResult], out: TextIO) -> None:
    counts: Counter[str] = Counter()
    # The totals come first in the file, so the cases wait on disk until they are counted.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as cases:
        for case in _cases(report, rows):
            counts[case.result] += 1
            cases.write(_element(report.service, case))
        name = _quoted(f"lastgood gate {report.service} {report.candidate.release}")
        totals = f'name={name} tests="{counts.total()}" failures="{counts["failure"]}" errors="0"'
        out.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {totals}>\n')
        out.write(
            f'<testsuite {totals} skipped="{counts["skipped"]}" id="{report.id}"'
            f' timestamp="{report.graded_at:%Y-%m-%dT%H:%M:%S}">\n'
        )
        cases.seek(0)
        shutil.copyfileobj(cases, out)
    out.write("</testsuite>\n</testsuites>\n")


def _cases(report: Report, rows: Iterable[RowResult]) -> Iterator[_Case]:
    """A row that fails within the gates' limits is listed as skipped: it holds nothing."""
    held = report.recommendation == "hold"
    why = f"{wording.verdict(report)}: {report.why}"
    yield _Case("report", "recommendation", "failure" if held else "passed", why)
    for gate in report.gates:
        yield _Case("gates", gate.name, "passed" if gate.passed else "failure", gate.why)
    for row in without_text(report, filter(wording.failed, rows)):
        told = f"{wording.change(row)}, {row.severity} severity: "
        told += f"expected {' or '.join(row.expected)}, " * bool(row.expected)
        told += f"got {wording.answer(row.candidate)}"
        told += f"; baseline {wording.answer(row.baseline)}" * bool(report.baseline)
        yield _Case("rows", row.id, "failure" if held else "skipped", told)


def _element(service: str, case: _Case) -> str:
    message = _quoted(case.message)
    words = message[1:-1]  # Some viewers show only an element's text, and some only its message.
    inside = (
        f"<system-out>{words}</system-out>"
        if case.result == "passed"
        else f"<{case.result} message={message}>{words}</{case.result}>"
    )
    group, name = _quoted(f"{service}.{case.group}"), _quoted(case.name)
    return f'<testcase classname={group} name={name} time="0">{inside}</testcase>\n'


def _quoted(text: str) -> str:
    """XML cannot hold most control characters, even as references."""
    return quoteattr(wording.one_line(text, 2_000))
