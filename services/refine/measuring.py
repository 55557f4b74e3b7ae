"""Tries a prompt with a real gate run, and says whether the run speaks against it."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace

import uvloop

from ..core.model.dataset import Dataset
from ..core.model.report import ERROR, Comparison, Outcome, Report, RowResult
from ..core.words import count
from ..gate.bench import Bench
from ..gate.replay import Limits, Progress
from ..gate.setup import Subject


@dataclass(frozen=True)
class Measured:
    subject: Subject
    report: Report
    rows: Sequence[RowResult]
    """Worst first."""
    judges_cost: float

    @property
    def accuracy(self) -> Comparison:
        """Unless every row has a reference, the share that passes all its checks."""
        labelled, score = self.report.scores.get("accuracy"), self.report.scores["score"]
        return labelled if labelled and labelled.n == score.n else score

    @property
    def cost(self) -> float:
        return self.judges_cost + sum(it.cost for it in self._outcomes)

    @property
    def failures(self) -> list[RowResult]:
        """Those that a prompt could mend."""
        return [
            row
            for row in self.rows
            if row.candidate and not row.candidate.passed and not _is_outage(row.candidate)
        ]

    @property
    def gap(self) -> str | None:
        """Why its figures cannot be trusted, if they cannot."""
        if any(not r.candidate or (self.subject.baseline and not r.baseline) for r in self.rows):
            return next(gate.why for gate in self.report.gates if gate.name == "coverage")
        for gate in self.report.gates:
            if gate.name == "judges" and not gate.passed:
                return gate.why
        outcomes = self._outcomes
        if (down := sum(map(_is_outage, outcomes))) > self.subject.rules.errors * len(outcomes):
            first = next(filter(_is_outage, outcomes)).failures[0]
            return f"{down:,} of {count(len(outcomes), 'call')} to the release failed ({first})"
        return None

    @property
    def harm(self) -> str | None:
        """What no gain in accuracy makes up for."""
        for gate in self.report.gates:
            if gate.name == "weakening" and not gate.passed:
                return f"it weakens enforcement: {gate.why}"
        graders = {name for name, it in self.subject.policy.graders.items() if it.is_critical}
        if critical := sum(_is_critical_loss(row, graders) for row in self.rows):
            return f"it has a new critical failure on {count(critical, 'row')}"
        return None

    @property
    def is_gain(self) -> bool:
        """A row that the start missed through an outage is no gain."""
        excused = sum(r.change == "gained" and _is_outage(r.baseline) for r in self.rows)
        gained = round((self.accuracy.delta or 0) * self.accuracy.n)
        return gained > excused and (self.report.scores["score"].delta or 0) >= 0

    @property
    def _outcomes(self) -> list[Outcome]:
        return [it for row in self.rows for it in (row.baseline, row.candidate) if it]


def measure(
    bench: Bench, subject: Subject, rows: Dataset, limits: Limits, progress: Progress
) -> Measured:
    # Signed with a key that nobody has: rows that chose a prompt must not authorise its rollout.
    bench = replace(bench, keys=[secrets.token_hex()])
    begun = bench.begin(subject, rows)
    report = uvloop.run(bench.finish(begun, limits, progress))
    with begun.run.answers() as answers:
        judges_cost = sum(grade.cost for *_, grade in answers.grades())
    return Measured(subject, report, list(begun.run.results()), judges_cost)


def _is_outage(outcome: Outcome | None) -> bool:
    """An unreadable answer is not one, since a prompt can cause it."""
    return bool(outcome and outcome.actual == ERROR and "unreadable" not in outcome.failures)


def _is_critical_loss(row: RowResult, graders: set[str]) -> bool:
    before, after = (set(it.failures if it else ()) for it in (row.baseline, row.candidate))
    return bool(graders & (after - before)) or (row.severity == "critical" and row.change == "lost")
