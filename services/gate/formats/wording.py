"""The phrases and figures that the terminal, Markdown and JUnit forms share."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal

from ...core.model.report import (
    ERROR,
    Comparison,
    Flips,
    JudgeResult,
    Outcome,
    Report,
    RowResult,
    Side,
)
from ...core.words import count

Band = Literal["good", "fair", "poor"]

SCORE_NAMES = {"score": "rows passed", "f1": "F1", "risk": "risk tier"}


def one_line(text: str, most: int = 200) -> str:
    """Cut short, with line breaks and whatever else is unprintable spelt out."""
    shown = text[: most + 1]
    if not shown.isprintable():
        shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown)
    return shown if len(shown) <= most else shown[: most - 1] + "…"


def verdict(report: Report) -> str:
    """A smoke run that passes promotes nothing, so it does not say so."""
    if report.recommendation == "promote" and report.profile == "smoke":
        return "smoke ok"
    return report.recommendation


def band(score: float) -> Band:
    return "good" if score >= 0.85 else "fair" if score >= 0.70 else "poor"


def share(value: float | None) -> str:
    """Never rounded up into a better band, or to a perfect score."""
    if value is None:
        return "-"
    shown = round(value, 3)
    flattering = shown > value and shown in (0.70, 0.85, 1)
    return f"{shown - 0.001 * flattering:.1%}"


def delta(figure: Comparison) -> str:
    return "-" if figure.delta is None else _points(figure.delta)


def interval(figure: Comparison) -> str:
    if figure.lower is None or figure.upper is None:
        return "-"
    return f"{_points(figure.lower)} to {_points(figure.upper)}"


def direction(figure: Comparison) -> Literal["better", "worse", ""]:
    """Named only where the whole interval lies on one side of zero."""
    if figure.lower is not None and figure.lower > 0:
        return "better"
    return "worse" if figure.upper is not None and figure.upper < 0 else ""


def extent(report: Report) -> str:
    """Such as `450 rows (90 holdout), 3 trials each`."""
    return (
        count(report.rows, "row")
        + f" ({report.holdout:,} holdout)" * bool(report.holdout)
        + f", {report.judged:,} judged" * (report.judged != report.rows)
        + f", {report.trials} trials each" * (report.trials > 1)
        + ", smoke profile" * (report.profile == "smoke")
    )


def sides(report: Report) -> list[Side]:
    return [side for side in (report.baseline, report.candidate) if side]


def flips(found: Flips) -> list[tuple[str, int, str]]:
    """Each kind of flip, its count, and what that is out of."""
    enforce = f"of {found.should_enforce:,} to enforce"
    allow = f"of {found.should_allow:,} to allow"
    return [
        ("weakened", found.weakened, f"{enforce}: was enforced, now is not"),
        ("strengthened", found.strengthened, f"{enforce}: was not enforced, now is"),
        ("overblocked", found.overblocked, f"{allow}: was allowed, now enforced"),
        ("freed", found.freed, f"{allow}: was enforced, now allowed"),
    ]


def running(report: Report) -> list[tuple[str, ...]]:
    """A label and a figure for each release: time, cost, and whatever went wrong for either."""
    both = sides(report)
    lines = [
        ("latency, median", *(_latency(side.p50) for side in both)),
        ("latency, p95", *(_latency(side.p95) for side in both)),
    ]
    if any(side.cost is not None for side in both):
        lines.append(("cost", *(_cost(side.cost) for side in both)))
    troubles = {
        "errors": [side.errors for side in both],
        "wrong severity": [side.wrong_severity for side in both],
        "retries": [side.retries for side in both],
        "flaky rows": [side.flaky for side in both],
    }
    for grader in sorted({name for side in both for name in side.grader_failures}):
        troubles[f"failed {grader}"] = [side.grader_failures.get(grader, 0) for side in both]
    return lines + [
        (label, *(f"{n:,}" for n in counts))
        for label, counts in troubles.items()
        if any(counts) or label == "errors"
    ]


def standing(judge: JudgeResult) -> str:
    """Whether it counts, and whatever went wrong with it."""
    said = [f"diagnostic only: {judge.diagnostic}" if judge.diagnostic else "counts in the score"]
    said += [f"no grade on {count(n, 'row')} ({why})" for why, n in judge.errors.items()]
    said += [f"not asked about {count(judge.unasked, 'row')}"] * bool(judge.unasked)
    return "; ".join([*said, *judge.faults[:1]])


def columns(confusion: dict[str, dict[str, int]]) -> list[str]:
    """The actual verdicts, in the expected ones' order so that right answers form a diagonal."""
    seen = dict.fromkeys(actual for counts in confusion.values() for actual in counts)
    order = [expected for expected in confusion if expected in seen]
    return sorted(dict.fromkeys([*order, *seen]), key=lambda actual: actual == ERROR)


def failed(row: RowResult) -> bool:
    return row.candidate is None or not row.candidate.passed


def notable(rows: Iterable[RowResult]) -> Iterator[RowResult]:
    return (row for row in rows if failed(row) or row.weakened or row.change == "gained")


def first(rows: Iterator[RowResult], most: int) -> tuple[list[RowResult], int]:
    """The first few, and how many there are in all."""
    shown = list(islice(rows, most))
    return shown, len(shown) + sum(1 for _ in rows)


def change(row: RowResult) -> str:
    if row.weakened:
        return "weakened"
    return {"same": "both fail", "unpaired": "fails"}.get(row.change, row.change)


def answer(outcome: Outcome | None) -> str:
    """What a release said, and anything besides the reference that it failed."""
    if outcome is None:
        return "not asked"
    notes = [] if outcome.score is None else [f"{outcome.score:.3g}"]
    notes += [failure for failure in outcome.failures if failure != "reference"]
    return outcome.actual + f" ({', '.join(notes)})" * bool(notes)


def _points(difference: float) -> str:
    return f"{100 * difference:+.1f}" if difference else "0.0"


def _latency(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def _cost(cost: float | None) -> str:
    return "-" if cost is None else f"{cost:,.2f}" if cost >= 1 else f"{cost:.3g}"
