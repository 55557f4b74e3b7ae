"""What a judge's grades on labelled rows say about it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from statistics import fmean, median

from msgspec import Struct
from msgspec.structs import replace

from ..core.model.judges import Agreement, JudgeSpec, Measures, Rate
from .agreement import agreement
from .labels import FAIL, PASS, Labelled, outcome

MALFORMED = "(malformed)"


class Trial(Struct, frozen=True):
    """The judge's grades on one row. None stands for a reply that was no grade."""

    row: Labelled
    grade: str | None
    again: tuple[str | None, ...] = ()
    """Asked once more, in the same words."""
    reordered: tuple[str | None, ...] = ()
    """With the rubric listed the other way round."""
    flipped: bool | None = None
    """For a pair, whether its two orders disagreed."""

    @property
    def grades(self) -> tuple[str | None, ...]:
        return self.grade, *self.again, *self.reordered


def measure(spec: JudgeSpec, rows: Sequence[Labelled], trials: Sequence[Trial]) -> Measures:
    """`trials` are of the rows that have a settled label."""
    written = {t.row.label for t in trials} | {t.grade for t in trials}
    is_graded = bool(spec.rubric) and written <= {*spec.grades, None}
    outcomes = [_as_outcomes(spec, trial) for trial in trials]
    sides = Counter(trial.row.label for trial in outcomes)
    confusion: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for trial in trials if is_graded else outcomes:
        confusion[str(trial.row.label)][trial.grade or MALFORMED] += 1
    flips = [t.flipped for t in outcomes if t.flipped is not None]
    flips += [not same for t in outcomes for same in _matches(t.grade, t.reordered)]
    repeats = [same for t in outcomes for same in _matches(t.grade, t.again)]
    is_live = any(trial.again for trial in trials)
    return Measures(
        labels=len(trials),
        rarest=min(sides[side] for side in ((PASS, FAIL) if spec.rubric else ("first", "second"))),
        judge=_with_labels(outcomes),
        on_grades=_with_labels(trials) if is_graded and len(spec.grades) > 2 else None,
        people=_between_people(spec, rows),
        confusion={label: dict(grades) for label, grades in confusion.items()},
        malformed=_rate(None in trial.grades for trial in trials),
        critical_false_passes=_rate(
            any(grade not in (None, t.row.label) for grade in t.grades)
            for t in outcomes
            if t.row.critical and t.row.label not in (PASS, "tie")
        ),
        order_flips=_rate(flips) if is_live else None,
        repeated=_rate(repeats) if is_live else None,
        length_bias=(_bias_in_passing if spec.rubric else _bias_in_choosing)(
            [trial for trial in outcomes if trial.grade and trial.row.answers]
        ),
    )


def _as_outcomes(spec: JudgeSpec, trial: Trial) -> Trial:
    def of(*labels: str | None) -> tuple[str | None, ...]:
        return tuple(label and outcome(spec, label) for label in labels)

    label, grade = of(trial.row.label, trial.grade)
    row = replace(trial.row, label=label)
    return Trial(row, grade, of(*trial.again), of(*trial.reordered), trial.flipped)


def _matches(grade: str | None, others: Iterable[str | None]) -> list[bool]:
    return [other == grade for other in others if grade and other]


def _rate(events: Iterable[bool]) -> Rate:
    seen = list(events)
    return Rate(count=sum(seen), of=len(seen))


def _with_labels(trials: Iterable[Trial]) -> Agreement:
    return agreement((t.row.label, t.grade) for t in trials if t.row.label and t.grade)


def _between_people(spec: JudgeSpec, rows: Sequence[Labelled]) -> Agreement | None:
    """Over every two labels of a row. With more than two, the pairs are not independent."""
    pairs = [
        (outcome(spec, a), outcome(spec, b)) for r in rows for a, b in combinations(r.people, 2)
    ]
    found = agreement(pairs) if pairs else None
    if found and any(len(row.people) > 2 for row in rows):
        return found.model_copy(update={"lower": None, "upper": None})
    return found


def _bias_in_passing(trials: Sequence[Trial]) -> float | None:
    """How much more often it passes the longer half of the answers than the shorter.

    Only answers with the same label are compared, since long ones may really be better.
    """
    gaps = []
    for label in (PASS, FAIL):
        alike = [(len(t.row.answers[0]), t.grade == PASS) for t in trials if t.row.label == label]
        if len(lengths := {length for length, _ in alike}) > 1:
            middle = min(median(length for length, _ in alike), max(lengths) - 1)
            longer = [passed for length, passed in alike if length > middle]
            shorter = [passed for length, passed in alike if length <= middle]
            gaps.append((fmean(longer) - fmean(shorter), min(len(longer), len(shorter))))
    return _weighted(gaps)


def _bias_in_choosing(trials: Sequence[Trial]) -> float | None:
    """Its net lean to the longer answer, were the labels to lean neither way."""
    leans: dict[int, list[int]] = {-1: [], 0: [], 1: []}
    for trial in trials:
        first, second = map(len, trial.row.answers)
        if sign := (first > second) - (first < second):
            lean = {"first": sign, "tie": 0, "second": -sign}
            leans[lean[str(trial.row.label)]].append(lean[str(trial.grade)])
    gaps = [(fmean(leans[0]), len(leans[0]))] if leans[0] else []
    if matched := min(len(leans[1]), len(leans[-1])):
        gaps.append(((fmean(leans[1]) + fmean(leans[-1])) / 2, 2 * matched))
    return _weighted(gaps)


def _weighted(gaps: Sequence[tuple[float, int]]) -> float | None:
    return fmean([gap for gap, _ in gaps], [weight for _, weight in gaps]) if gaps else None
