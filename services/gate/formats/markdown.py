"""A summary for a pull request. Names sit in code spans, where GitHub links nothing."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from ...core.model.report import Comparison, Report, RowResult
from . import wording
from .privacy import without_text

_MOST_SLICES, _MOST_ROWS = 15, 50
_TABLE_BYTES = 7_000
"""Eight tables and the text between them fit in a comment's 65,536 characters."""

_DOTS = {"good": "🟢", "fair": "🟡", "poor": "🔴"}
_PLAIN_WORD = re.compile(r"\(?([A-Za-z]+('s|-[a-z]+)?|[Fp]\d\d?|[+-]?\d+([.,]\d+)*[%x]?)\)?")


def write_markdown(report: Report, rows: Iterable[RowResult], out: TextIO) -> None:
    out.write("\n\n".join(_blocks(report, rows)) + "\n")


def _blocks(report: Report, rows: Iterable[RowResult]) -> Iterator[str]:
    mark = "✅" if report.recommendation == "promote" else "❌"
    against = f" against {_code(report.baseline.release)}" if report.baseline else ""
    releases = [_code(side.release) for side in wording.sides(report)]
    compared = ["Rows", *releases, *(["Points", "95% interval"] if report.baseline else [])]
    yield f"## {mark} {wording.verdict(report).capitalize()} {_code(report.candidate.release)}"
    yield f"**Why:** {_prose(report.why)}"
    yield f"{_code(report.service)}{against} on {_code(report.dataset)}: {wording.extent(report)}."
    yield _table(
        ["Gate", "Result", "Why"],
        [
            [_code(gate.name), "✅ pass" if gate.passed else "❌ **fail**", _prose(gate.why)]
            for gate in sorted(report.gates, key=lambda gate: gate.passed)
        ],
    )
    yield _table(
        ["Score", *compared],
        [
            [_prose(wording.SCORE_NAMES.get(name, name)), *_compared(report, figure)]
            for name, figure in report.scores.items()
        ],
    )
    if report.judges:
        judges = [
            [_code(judge.name), *_compared(report, judge.score), _prose(wording.standing(judge))]
            for judge in report.judges
        ]
        yield _table(["Judge", *compared, "Standing"], judges)
    if report.flips:
        flips = wording.flips(report.flips)
        yield _table(["Flip", "Rows"], [[name, f"**{n:,}** {of}"] for name, n, of in flips])
    if confusion := report.candidate.confusion:
        yield _folded("Confusion matrix", _confusion(confusion))
    if report.slices:
        slices = [
            [_code(one.slice) + " critical" * one.critical, *_compared(report, one.score)]
            for one in report.slices[:_MOST_SLICES]
        ]
        yield _folded("Worst slices", _table(["Slice", *compared], slices, len(report.slices)))
    running = [[_prose(label), *figures] for label, *figures in wording.running(report)]
    yield _folded("Latency, cost and errors", _table(["", *releases], running))
    shown, total = wording.first(wording.notable(rows), _MOST_ROWS)
    if shown:
        lines = [_row(report, row) for row in without_text(report, shown)]
        table = _table(["Row", "Change", "Severity", "Expected", *releases], lines, total)
        yield _folded(f"Changed or failed rows ({total:,})", table)
    yield f"Run {_code(report.id)}, lastgood {_code(report.pins.lastgood)}."


def _compared(report: Report, figure: Comparison) -> list[str]:
    if not report.baseline:
        return [f"{figure.n:,}", _score(figure.candidate)]
    moved = f"{wording.delta(figure)} {wording.direction(figure)}".strip()
    scores = _score(figure.baseline), _score(figure.candidate)
    return [f"{figure.n:,}", *scores, moved, wording.interval(figure)]


def _score(value: float | None) -> str:
    return "-" if value is None else f"{_DOTS[wording.band(value)]} {wording.share(value)}"


def _confusion(confusion: dict[str, dict[str, int]]) -> str:
    columns = wording.columns(confusion)
    lines = [
        [_code(expected.replace("|", " or ")), *(f"{got.get(name, 0):,}" for name in columns)]
        for expected, got in confusion.items()
    ]
    return _table(["Expected ↓, candidate →", *map(_code, columns)], lines)


def _row(report: Report, row: RowResult) -> list[str]:
    outcomes = [row.baseline, row.candidate] if report.baseline else [row.candidate]
    said = " or ".join(row.expected), *map(wording.answer, outcomes)
    return [_code(row.id), wording.change(row), row.severity, *map(_code, said)]


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], total: int = 0) -> str:
    """As many rows as fit, and a count of the rest."""
    lines, size = [], 0
    for cells in (header, ["---"] * len(header), *rows):
        line = "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
        if (size := size + len(line.encode()) + 1) > _TABLE_BYTES:
            break
        lines.append(line)
    left_out = max(total, len(rows)) - len(lines[2:])
    return "\n".join(lines) + f"\n\nAnd {left_out:,} more." * bool(left_out)


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _code(text: str) -> str:
    text = wording.one_line(text, 120).strip() or "-"
    if "`" not in text:
        return f"`{text}`"
    fence = "`" * (max(map(len, re.findall("`+", text))) + 1)
    return f"{fence} {text} {fence}"


def _prose(sentence: str) -> str:
    """A sentence that may quote a name: all but its ordinary words and numbers become code."""
    return " ".join(map(_word, wording.one_line(sentence, 600).split()))


def _word(word: str) -> str:
    stem = word.rstrip(".,;:") or word
    return word if _PLAIN_WORD.fullmatch(stem) else _code(stem) + word[len(stem) :]
