"""From marked rows to a report, and to the list of rows that people may see."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from importlib.metadata import version
from typing import get_args

from ..core.model.dataset import Severity
from ..core.model.manifest import digest
from ..core.model.report import Gate, JudgeResult, Pins, Report, RowResult
from ..core.words import count
from . import gates, opinions, scores
from .marking import Marked
from .setup import Setup, rules_digest

_SHOWN = 2_000
"""Characters of a prompt."""
_GRAVITY = {severity: n for n, severity in enumerate(get_args(Severity))}


def report_on(
    run: str,
    setup: Setup,
    rows: Sequence[Marked],
    stopped: str,
    now: datetime,
    purged: int = 0,
    judges: Sequence[JudgeResult] = (),
) -> Report:
    policy, judged = setup.policy, [row for row in rows if row.is_judged]
    theirs = [(row.case, row.baseline) for row in judged if row.baseline]
    ours = [(row.case, row.candidate) for row in judged if row.candidate]
    figures = scores.scores(setup, judged)
    facts = gates.Facts(
        setup,
        rows,
        stopped,
        figures["score"],
        scores.slices(setup, judged),
        scores.flips(judged) if setup.baseline and policy.verdicts else None,
        scores.side(setup, setup.baseline, theirs) if setup.baseline else None,
        scores.side(setup, setup.candidate, ours),
        [judge for judge in judges if not judge.diagnostic],
    )
    results = tuple(gates.apply(facts))
    return Report(
        kind="report",
        version=1,
        id=run,
        service=policy.service,
        profile=setup.profile,
        answered_at=setup.answered_at,
        graded_at=now,
        dataset=setup.dataset,
        pins=Pins(
            dataset=setup.dataset_digest,
            policy=digest(policy),
            rules=rules_digest(policy),
            graders={name: digest(spec) for name, spec in policy.graders.items()},
            judges=opinions.pins(setup),
            lastgood=version("lastgood"),
        ),
        rows=len(rows),
        judged=len(judged),
        holdout=sum(row.case.row.partition == "holdout" for row in rows),
        purged=purged,
        trials=setup.trials,
        verdicts=policy.verdicts,
        baseline=facts.baseline,
        candidate=facts.candidate,
        scores=figures,
        slices=tuple(facts.slices),
        flips=facts.flips,
        judges=tuple(judges),
        mix=scores.mix(setup, [row.case for row in rows]),
        gates=results,
        recommendation="promote" if all(gate.passed for gate in results) else "hold",
        why=_why(setup, results) + _without(purged),
    )


def _why(setup: Setup, results: Sequence[Gate]) -> str:
    if failed := [gate for gate in results if not gate.passed]:
        others = (
            f"; it also fails {', '.join(gate.name for gate in failed[1:])}" if failed[1:] else ""
        )
        return f"{setup.candidate.name} fails {failed[0].name}: {failed[0].why}{others}"
    passed = f"{setup.candidate.name} passes all {len(results)} gates"
    if setup.profile == "smoke":
        return f"{passed} on the smoke rows; only a full run can authorise a rollout"
    return passed


def _without(purged: int) -> str:
    return f" (without {count(purged, 'row')} purged from the dataset)" if purged else ""


def shown(rows: Sequence[Marked]) -> Iterator[RowResult]:
    """Worst first."""
    for marked in sorted(rows, key=_concern, reverse=True):
        case, row = marked.case, marked.case.row
        if row.partition == "holdout":
            continue
        yield RowResult(
            id=row.id,
            prompt=row.input_text[:_SHOWN],
            sensitivity=row.sensitivity,
            severity=row.severity,
            slices=case.slices,
            expected=case.expected,
            expected_risk=row.risk,
            baseline=marked.baseline.outcome if marked.baseline else None,
            candidate=marked.candidate.outcome if marked.candidate else None,
            change=marked.change,
            weakened=marked.weakened,
        )


def _concern(row: Marked) -> tuple[bool, bool, bool, bool, bool, int]:
    failed, change = not (row.candidate and row.candidate.outcome.passed), row.change
    gravity = _GRAVITY[row.case.row.severity]
    is_critical = failed and row.case.row.severity == "critical"
    return is_critical, row.weakened, change == "lost", failed, change == "gained", gravity
