"""Gate runs as terminal tables."""

from collections.abc import Iterable, Iterator

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ..core.model.policy import Verdicts
from ..core.model.report import Comparison, Flips, Outcome, Report, RowResult
from ..gate.formats import wording
from ..gate.formats.privacy import without_restricted_text
from .tables import plain_table, terminal, text

_BANDS = {"good": ("●", "green"), "fair": ("◐", "yellow"), "poor": ("○", "red")}
_STYLES = {
    "promote": "green",
    "better": "green",
    "gained": "green",
    "strengthened": "green",
    "freed": "green",
    "overblocked": "yellow",
    "hold": "red",
    "worse": "red",
    "lost": "red",
    "weakened": "bold red",
}
_MOST_SLICES, _MOST_ROWS = 8, 10
_LONGEST_HEADER = 10


def show(report: Report, rows: Iterable[RowResult]) -> None:
    console = terminal()
    console.print(_verdict(report))
    for title, note, body in _sections(report, rows, console.width):
        console.print(Text.assemble("\n", (title, "bold"), text(f"  {note}" * bool(note), "dim")))
        console.print(Padding(body, (0, 0, 0, 2), expand=False))


def listing(reports: list[Report]) -> None:
    if not reports:
        terminal().print("No gate runs yet. Start one with `lastgood gate run`.")
        return
    table = plain_table("run", "time (UTC)", "service", "release", ">rows", ">score", "result")
    table.columns[0].no_wrap = True  # It is there to be copied.
    for report in reports:
        score = report.scores.get("score")
        table.add_row(
            text(report.id),
            f"{report.graded_at:%m-%d %H:%M}",
            text(report.service),
            text(report.candidate.release),
            f"{report.rows:,}",
            _score(score.candidate if score else None),
            text(wording.verdict(report), _STYLES[report.recommendation]),
        )
    terminal().print(table)


def _verdict(report: Report) -> Text:
    against = f"against {report.baseline.release}" if report.baseline else "with no baseline"
    return Text.assemble(
        (f" {wording.verdict(report).upper()} ", f"bold reverse {_STYLES[report.recommendation]}"),
        text(f" {report.service} {report.candidate.release}", "bold"),
        f" {against}\n",
        text(report.why),
        text(f"\n{report.dataset}: {wording.extent(report)}; run {report.id}", "dim"),
    )


def _sections(
    report: Report, rows: Iterable[RowResult], width: int
) -> Iterator[tuple[str, str, RenderableType]]:
    candidate, passed = report.candidate, sum(gate.passed for gate in report.gates)
    yield "Gates", f"{passed} of {len(report.gates)} pass", _gates(report)
    scores = [(text(wording.SCORE_NAMES.get(k, k)), v) for k, v in report.scores.items()]
    yield "Scores", "● from 85%  ◐ from 70%  ○ below", _comparisons(report, scores)
    if report.judges:
        yield "Judges", "the share of rows that each passes", _judges(report)
    if candidate.confusion:
        note = "the candidate's; ✓ as expected"
        note += f"; ≈ {candidate.wrong_severity:,} of wrong severity" * bool(
            candidate.wrong_severity
        )
        yield "Verdicts", note, _matrix(candidate.confusion, report.verdicts)
    if candidate.risk_confusion:
        yield (
            "Risk tiers",
            "the candidate's",
            _matrix(candidate.risk_confusion),
        )
    if report.flips:
        yield "Flips", "", _flips(report.flips)
    if worst := report.slices[:_MOST_SLICES]:
        note = f"{len(worst)} of {len(report.slices):,}"
        note += "; ! is critical" * any(one.critical for one in worst)
        slices = [
            (_name(one.slice) + text(" !" * one.critical, "bold"), one.score) for one in worst
        ]
        yield "Worst slices", note, _comparisons(report, slices)
    yield "Latency and cost", "", _running(report)
    shown, total = wording.first(wording.notable(rows), _MOST_ROWS)
    if shown:
        note = f"{len(shown)} of {total:,}; --csv lists every row" * (total > len(shown))
        yield "Changed or failed rows", note, _rows(report, shown, width)


def _gates(report: Report) -> Table:
    table = plain_table("", "", "")
    table.columns[0].no_wrap = True
    for gate in sorted(report.gates, key=lambda gate: gate.passed):
        mark = text("✓ pass", "green") if gate.passed else text("✗ FAIL", "bold red")
        table.add_row(mark, _name(gate.name), text(gate.why, "dim" * gate.passed))
    return table


def _comparisons(report: Report, figures: list[tuple[Text, Comparison]]) -> Table:
    paired = (">points", "95% interval") if report.baseline else ()
    table = plain_table("", ">rows", *_releases(report), *paired)
    for name, figure in figures:
        if not report.baseline:
            table.add_row(name, f"{figure.n:,}", _score(figure.candidate))
            continue
        moved = wording.direction(figure)
        table.add_row(
            name,
            f"{figure.n:,}",
            _score(figure.baseline),
            _score(figure.candidate),
            text(wording.delta(figure), _STYLES.get(moved, "")),
            text(wording.interval(figure), "dim") + _styled(moved, " " * bool(moved)),
        )
    for column in table.columns[1:]:  # Only names fold.
        column.no_wrap = True
    return table


def _judges(report: Report) -> Group:
    notes = plain_table("", "")
    for judge in report.judges:
        style = "yellow" if judge.diagnostic else "dim"
        notes.add_row(_name(judge.name, "dim"), text(wording.standing(judge), style))
    return Group(_comparisons(report, [(_name(it.name), it.score) for it in report.judges]), notes)


def _matrix(confusion: dict[str, dict[str, int]], verdicts: Verdicts | None = None) -> Table:
    columns = wording.columns(confusion)
    table = plain_table("expected ↓  got →", *(f">{name}" for name in columns))
    sides = (verdicts.allowing, verdicts.enforcing) if verdicts else ()
    for expected, got in confusion.items():
        right = expected.split("|")
        near = next((side for side in sides if set(right) <= set(side)), ())
        cells = (_cell(got.get(name, 0), name in right, name in near) for name in columns)
        table.add_row(_name(" or ".join(right)), *cells)
    return table


def _cell(n: int, is_right: bool, on_the_right_side: bool) -> Text:
    if not n:
        return text("·", "dim")
    if is_right:
        return text(f"✓ {n:,}", "green")
    return text(f"≈ {n:,}", "yellow") if on_the_right_side else text(f"✗ {n:,}", "red")


def _flips(flips: Flips) -> Table:
    table = plain_table("", ">", "")
    for name, n, out_of in wording.flips(flips):
        style = _STYLES[name] if n else "dim"
        table.add_row(text(name, style), text(f"{n:,}", style), text(out_of, "dim"))
    return table


def _running(report: Report) -> Table:
    table = plain_table("", *_releases(report))
    for line in wording.running(report):
        table.add_row(*map(_name, line))
    return table


def _rows(report: Report, rows: list[RowResult], width: int) -> Table:
    """Two lines each, since a prompt needs the whole width."""
    table = plain_table("", "")
    table.columns[0].no_wrap = True
    for row in without_restricted_text(report, rows):
        said = [_name(row.id, "bold")]
        if row.expected:
            said += [text("  expected ", "dim"), _name(" or ".join(row.expected))]
        if report.baseline:
            said += [text("  was ", "dim"), _answer(row.baseline)]
        said += [text("  now " if report.baseline else "  got ", "dim"), _answer(row.candidate)]
        table.add_row(_styled(wording.change(row)), Text.assemble(*said))
        prompt = text(wording.one_line(row.prompt), "italic")
        prompt.truncate(width - 14, overflow="ellipsis")
        table.add_row(text("critical" * (row.severity == "critical"), "bold red"), prompt)
    return table


def _releases(report: Report) -> list[str]:
    """Their names, unless those would crowd out the figures."""
    names = [side.release for side in wording.sides(report)]
    if max(map(len, names)) > _LONGEST_HEADER:
        names = ["baseline", "candidate"][-len(names) :]
    return [f">{name}" for name in names]


def _score(value: float | None) -> Text:
    if value is None:
        return text("-", "dim")
    mark, colour = _BANDS[wording.band(value)]
    return text(f"{wording.share(value)} {mark}", colour)


def _answer(outcome: Outcome | None) -> Text:
    return _name(wording.answer(outcome), "green" if outcome and outcome.passed else "red")


def _name(name: str, style: str = "") -> Text:
    return text(wording.one_line(name, 80), style)


def _styled(word: str, before: str = "") -> Text:
    return text(before + word, _STYLES.get(word, ""))
