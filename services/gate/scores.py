"""Adds marked rows up into a report's figures. An error is a wrong answer in every one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ..core.model.manifest import RISK_TIERS, Release, digest
from ..core.model.report import ERROR, Comparison, Flips, Side, SliceResult
from ..core.stats import paired
from ..core.stats.paired import Counts
from .cases import Case, critical_slices
from .marking import Mark, Marked
from .setup import Setup

MAX_SLICES = 1_000

Pairs = Counter[tuple[bool | None, bool]]
"""Rows, by whether the baseline and the candidate got them right. None is for no baseline."""

_FIGURES: dict[str, Callable[[Counts], Counts]] = {
    "precision": lambda t: t[..., 1, 1] / t[..., :, 1].sum(axis=-1),
    "f1": lambda t: 2 * t[..., 1, 1] / (2 * t[..., 1, 1] + t[..., 0, 1] + t[..., 1, 0]),
}
"""Of a table of rows by expected side and actual side, where 1 is enforcing."""


def scores(setup: Setup, judged: Sequence[Marked]) -> dict[str, Comparison]:
    def share(rows: Iterable[Marked], is_right: Callable[[Case, Mark], object]) -> Comparison:
        return compare(Counter(_pair(row, is_right) for row in rows))

    found = {"score": share(judged, _passed)}
    if labelled := [row for row in judged if row.case.expected]:
        found["accuracy"] = share(labelled, lambda _, mark: mark.correct)
    if to_enforce := [row for row in judged if row.case.should_enforce]:
        table = _sides([row for row in judged if row.case.should_enforce is not None])
        found["precision"] = _figure(table, "precision", bool(setup.baseline))
        found["recall"] = share(to_enforce, lambda _, mark: mark.enforces)
        found["f1"] = _figure(table, "f1", bool(setup.baseline))
    if setup.candidate.manifest.risk and (tiered := [row for row in judged if row.case.row.risk]):
        found["risk"] = share(tiered, lambda case, mark: mark.outcome.risk == case.row.risk)
    return found


def compare(pairs: Pairs) -> Comparison:
    n, gained, lost = pairs.total(), pairs[False, True], pairs[True, False]
    right = sum(count for (_, after), count in pairs.items() if after)
    if not n or pairs[None, True] + pairs[None, False]:
        return Comparison(n=n, baseline=None, candidate=right / n if n else None)
    lower, upper = paired.difference(n, gained, lost)
    return Comparison(
        n=n,
        baseline=(right - gained + lost) / n,
        candidate=right / n,
        delta=(gained - lost) / n,
        lower=lower,
        upper=upper,
    )


def slices(setup: Setup, judged: Sequence[Marked]) -> tuple[SliceResult, ...]:
    critical, shown = critical_slices(setup), set(setup.policy.slice_names)
    counts: defaultdict[str, Pairs] = defaultdict(Counter, {name: Counter() for name in critical})
    for row in judged:
        pair = _pair(row, _passed)
        for name in row.case.slices:
            counts[name][pair] += 1
        if not row.case.row.is_secret:  # A value that only secret rows have is their text.
            shown.update(row.case.slices)
    results = [
        SliceResult(
            slice=name,
            critical=name in critical,
            score=compare(pairs),
            lost=pairs[True, False],
            gained=pairs[False, True],
        )
        for name, pairs in counts.items()
        if name in shown or name in critical
    ]
    results.sort(key=lambda it: (it.score.delta or 0, it.score.candidate or 0, it.slice))
    return tuple(it for n, it in enumerate(results) if n < MAX_SLICES or it.critical)


def flips(judged: Sequence[Marked]) -> Flips:
    moves = Counter(
        (row.case.should_enforce, row.baseline.enforces, row.candidate.enforces)
        for row in judged
        if row.baseline and row.candidate
    )
    return Flips(
        should_enforce=sum(n for (should, *_), n in moves.items() if should),
        weakened=sum(row.weakened for row in judged),
        strengthened=moves[True, False, True],
        should_allow=sum(n for (should, *_), n in moves.items() if should is False),
        freed=moves[False, True, False],
        overblocked=moves[False, False, True],
    )


def side(setup: Setup, release: Release, marks: Sequence[tuple[Case, Mark]]) -> Side:
    seconds = sorted(mark.outcome.seconds for _, mark in marks)
    labelled = [(case, mark) for case, mark in marks if case.expected and setup.policy.verdicts]
    tiered = [(case, mark) for case, mark in marks if case.row.risk and release.manifest.risk]
    labels = setup.policy.verdicts.labels if setup.policy.verdicts else ()
    failures = Counter(failure for _, mark in marks for failure in mark.outcome.failures)
    return Side(
        release=release.name,
        digest=digest(release),
        confusion=_matrix(labels, (("|".join(c.expected), m.outcome.actual) for c, m in labelled)),
        risk_confusion=_matrix(
            RISK_TIERS, ((str(c.row.risk), m.outcome.risk or ERROR) for c, m in tiered)
        ),
        passed=sum(mark.outcome.passed for _, mark in marks),
        wrong_severity=sum(
            not mark.correct and not mark.is_error and mark.enforces == case.should_enforce
            for case, mark in labelled
        ),
        errors=sum(mark.is_error for _, mark in marks),
        flaky=sum(mark.flaky for _, mark in marks),
        retries=sum(mark.retries for _, mark in marks),
        grader_failures={name: failures[name] for name in setup.policy.graders},
        p50=paired.quantile(seconds, 0.5)[1] if seconds else None,
        p95=paired.quantile(seconds, 0.95)[1] if seconds else None,
        cost=sum(mark.outcome.cost for _, mark in marks) if release.manifest.prices else None,
    )


def mix(setup: Setup, cases: Sequence[Case]) -> dict[str, float]:
    counts = Counter(name for case in cases for name in case.slices)
    return {name: round(counts[name] / len(cases), 4) for name in setup.policy.slice_names[1:]}


def _passed(_: Case, mark: Mark) -> bool:
    return mark.outcome.passed


def _pair(row: Marked, is_right: Callable[[Case, Mark], object]) -> tuple[bool | None, bool]:
    assert row.candidate
    before = bool(is_right(row.case, row.baseline)) if row.baseline else None
    return before, bool(is_right(row.case, row.candidate))


def _sides(rows: Sequence[Marked]) -> Counts:
    def taken(case: Case, mark: Mark) -> bool:
        return not case.should_enforce if mark.enforces is None else mark.enforces

    table = np.zeros((2, 2, 2))
    for cell, n in Counter((row.case.should_enforce, *_pair(row, taken)) for row in rows).items():
        table[tuple(int(bool(index)) for index in cell)] += n
    return table


def _figure(table: Counts, name: str, is_paired: bool) -> Comparison:
    n, figure = int(table.sum()), _FIGURES[name]
    with np.errstate(invalid="ignore"):
        values = [float(figure(table.sum(axis=other))) for other in (2, 1)]
    before, after = (None if np.isnan(value) else value for value in values)
    if not is_paired or before is None or after is None:
        return Comparison(n=n, baseline=before if is_paired else None, candidate=after)
    delta, (lower, upper) = after - before, paired.resampled(table, figure)
    return Comparison(
        n=n,
        baseline=before,
        candidate=after,
        delta=delta,
        lower=min(lower, delta),
        upper=max(upper, delta),
    )


def _matrix(order: Sequence[str], pairs: Iterable[tuple[str, str]]) -> dict[str, dict[str, int]]:
    def mildest_first(cell: tuple[str, str]) -> list[list[int]]:
        return [[places.get(label, len(order)) for label in name.split("|")] for name in cell]

    places, counts = {label: n for n, label in enumerate(order)}, Counter(pairs)
    matrix: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for expected, actual in sorted(counts, key=mildest_first):
        matrix[expected][actual] = counts[expected, actual]
    return dict(matrix)
