"""Calibrations as terminal tables, and as JSON."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from rich.table import Table
from rich.text import Text

from ..core.model.judges import Agreement, Bar, Judge, JudgeSpec, Measures, Rate
from ..core.words import percent
from ..datasets.problems import some
from ..judge.labels import outcome
from ..judge.measures import MALFORMED, Trial
from ..judge.trust import standing, why_untrusted
from .tables import plain_table, terminal, text

_UNMEASURED = "not measured"


def why_not(judge: Judge) -> str | None:
    return why_untrusted(judge.spec, judge.model, judge.calibration, datetime.now(UTC))


def as_json(judge: Judge) -> dict[str, Any]:
    why, made = why_not(judge), judge.calibration
    calibration = made.model_dump(mode="json") if made else None
    return {"judge": judge.name, "trusted": not why, "why": why, "calibration": calibration}


def lines(spec: JudgeSpec, trials: Sequence[Trial]) -> dict[str, list[int]]:
    """Where in the file of labels to look."""
    return {
        "misjudged": [
            trial.row.line
            for trial in trials
            if trial.grade and outcome(spec, trial.grade) != outcome(spec, str(trial.row.label))
        ],
        "malformed": [trial.row.line for trial in trials if None in trial.grades],
    }


def listing(service: str, judges: Sequence[Judge]) -> None:
    for line in map(_standing, judges) if judges else [text(f"{service} has no judges.")]:
        terminal().print(line)


def show(judge: Judge, trials: Sequence[Trial]) -> None:
    assert judge.calibration
    found, console = judge.calibration.measures, terminal()
    table = plain_table("measure", "found", "bar")
    for cells in _measures(found, judge.spec.bar):
        table.add_row(*map(text, cells))
    console.print(_standing(judge), "", table, "", _confusion(found, judge.spec), sep="\n")
    for what, where in lines(judge.spec, trials).items():
        if where:
            console.print(text(f"{what}: line {some(where)}", "dim"))
    if spent := judge.calibration.spent:
        console.print(text(f"spent {spent:.4g}", "dim"))


def _standing(judge: Judge) -> Text:
    why = why_not(judge)
    return text(standing(judge.name, judge.calibration, why), "yellow" if why else "green")


def _measures(found: Measures, bar: Bar) -> Iterator[tuple[str, str, str]]:
    yield (
        "labels",
        f"{found.labels:,}, {found.rarest:,} on the rarer side",
        f"at least {bar.labels:,}",
    )
    yield "kappa", _kappa(found.judge), f"at least {bar.kappa:g}"
    yield "malformed", _rate(found.malformed), f"at most {percent(bar.malformed)}"
    if found.on_grades:
        yield "kappa on exact grades", _kappa(found.on_grades), ""
    yield "kappa between people", _kappa(found.people), ""
    most = bar.critical_false_passes
    yield "critical false passes", _rate(found.critical_false_passes), f"at most {most}"
    yield "order flips", _rate(found.order_flips), f"at most {percent(bar.order_flips)}"
    yield "repeatability", _rate(found.repeated), f"at least {percent(bar.repeatability)}"
    bias = _UNMEASURED if found.length_bias is None else f"{found.length_bias:+.2f}"
    yield "length bias", bias, f"within {bar.length_bias:g}"


def _kappa(found: Agreement | None) -> str:
    if not found or found.share is None:
        return _UNMEASURED
    kappa = "undefined" if found.kappa is None else f"{found.kappa:.2f}"
    interval = "" if found.lower is None else f" ({found.lower:.2f} to {found.upper:.2f})"
    return f"{kappa}{interval}; {found.share:.1%} of {found.n:,} agree"


def _rate(rate: Rate | None) -> str:
    if not rate or rate.share is None:
        return _UNMEASURED
    return f"{rate.count:,} of {rate.of:,} ({percent(rate.share)})"


def _confusion(found: Measures, spec: JudgeSpec) -> Table:
    order = dict.fromkeys((*spec.grades, "fail", "pass", "first", "tie", "second", MALFORMED))
    used = {*found.confusion, *(grade for row in found.confusion.values() for grade in row)}
    grades = [grade for grade in order if grade in used]
    table = plain_table("label \\ judge", *(f">{grade}" for grade in grades))
    for label in filter(found.confusion.__contains__, grades):
        table.add_row(text(label), *(f"{found.confusion[label].get(g, 0):,}" for g in grades))
    return table
