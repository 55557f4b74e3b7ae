"""Rewrites a release's prompt from its failures, and keeps what does better on other rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial

from ..core.errors import BadInput, Unavailable
from ..core.model.dataset import Dataset, Row
from ..core.model.judges import Judge
from ..core.model.manifest import Release
from ..core.model.policy import Policy
from ..core.words import count
from ..gate.bench import Bench
from ..gate.cases import cases_of
from ..gate.derive import derive
from ..gate.replay import Limits
from ..gate.setup import Subject
from ..judge.model import ModelError
from ..judge.standing import untrusted
from . import parts
from .briefing import check_discreet
from .measuring import Measured, measure
from .proposals import Pass, Proposal, new_id
from .rewriting import Failures, Rewriter
from .writer import Writer

FEWEST_ROWS = 10
"""In each half."""

Progress = Callable[[str, int, int], None]
"""Takes the step under way, and its calls so far and in all."""


@dataclass(frozen=True, kw_only=True)
class Goal:
    policy: Policy
    release: Release
    dataset: Dataset
    judges: dict[str, Judge] = field(default_factory=dict)
    passes: int = 3
    target: float = 0.85
    concurrency: int | None = None
    is_from_server: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.passes <= 5:
            raise BadInput(f"refining takes 1 to 5 passes, not {self.passes:,}")
        if not 0.7 <= self.target <= 0.95:
            raise BadInput(f"the target is an accuracy of 70 to 95%, not {100 * self.target:g}%")

    def can_judge(self, row: Row) -> bool:
        """In a run with no baseline, where a pairwise judge has nothing to compare."""
        if row.references or self.policy.verdicts:
            return bool(row.references)
        return bool(self.policy.graders) or (self._has_rubric and row.sensitivity != "restricted")

    @cached_property
    def _has_rubric(self) -> bool:
        diagnostic = untrusted(self.judges, datetime.now(UTC))
        return any(it.spec.rubric for name, it in self.judges.items() if name not in diagnostic)

    def subject(self, baseline: Release | None, candidate: Release) -> Subject:
        return Subject(
            policy=self.policy, baseline=baseline, candidate=candidate, judges=self.judges
        )


def refine(goal: Goal, writer: Writer, bench: Bench, progress: Progress) -> Proposal:
    """Once the start is measured, whatever stops it leaves a proposal with the best so far."""
    search = _Search(goal, writer, bench, progress)
    start = search.accuracy
    try:
        stopped = search.run()
        is_cut_short = bool(search.passes) and all(p.result == "failed" for p in search.passes)
    except Unavailable as error:
        stopped, is_cut_short = str(error), True
    except KeyboardInterrupt:
        stopped, is_cut_short = "it was interrupted", True
    after = None if search.best is goal.release else search.best
    return Proposal(
        version=1,
        id=new_id(),
        created=datetime.now(UTC),
        actor=bench.actor,
        state="proposed" if after else "unchanged",
        dataset=goal.dataset.name,
        dataset_digest=goal.dataset.digest,
        studied_rows=len(search.studied.rows),
        measuring_rows=len(search.measuring.rows),
        model=writer.name,
        model_digest=writer.digest,
        target=goal.target,
        start=start,
        passes=tuple(search.passes),
        stopped=stopped,
        is_cut_short=is_cut_short,
        spent=writer.spent,
        before=goal.release,
        after=after,
        is_from_server=goal.is_from_server,
    )


class _Search:
    def __init__(self, goal: Goal, writer: Writer, bench: Bench, progress: Progress) -> None:
        self._goal, self._writer, self._bench, self._progress = goal, writer, bench, progress
        studied, measuring = _halves(goal)
        self.studied = parts.stored(bench.library, f"{goal.dataset.name}-studied", studied)
        self.measuring = parts.stored(bench.library, f"{goal.dataset.name}-measuring", measuring)
        self._rewriter = Rewriter(writer, goal.policy, goal.release, [*studied, *measuring])
        self._tried = {(goal.release.system_prompt or "").strip()}
        self.passes: list[Pass] = []
        self.best = goal.release
        self.accuracy = self._alone("measuring the start", self.measuring).accuracy.candidate or 0

    def run(self) -> str:
        """Returns why it stopped."""
        rows = {row.id: row for row in self.studied.rows}
        while self.accuracy < self._goal.target and len(self.passes) < self._goal.passes:
            failed = self._alone("finding failures", self.studied).failures
            if not (failures := [(rows[result.id], result) for result in failed]):
                return "no studied row fails, so there is nothing to learn from"
            base, first = self.best, len(self.passes)
            while self.best is base and len(self.passes) < self._goal.passes:
                self.passes.append(self._pass(failures, self.passes[first:]))
        if self.accuracy >= self._goal.target:
            return f"the target of {100 * self._goal.target:g}% is met"
        tried = f"{len(self.passes)} {'pass' if len(self.passes) == 1 else 'passes'}"
        return f"{tried} did not reach the target of {100 * self._goal.target:g}%"

    def _pass(self, failures: Failures, earlier: list[Pass]) -> Pass:
        number, start = len(self.passes) + 1, self._goal.release
        self._progress(f"pass {number}: rewriting", 0, 1)
        try:
            new = self._rewriter.rewrite(self.best, failures, earlier)
        except ModelError as error:
            if not error.is_bad_reply:
                raise
            return Pass(number=number, result="failed", why=str(error))
        ended = partial(Pass, number=number, changes=new.changes)
        if new.prompt.strip() in self._tried and new.prompt.strip():
            return ended(result="refused", why="the prompt is one that was already measured")
        if fault := self._rewriter.fault(new.prompt):
            return ended(result="refused", why=fault)

        candidate = derive(start, prompt=new.prompt.encode(), how="refined")
        run = self._measure(f"pass {number}: measuring", start, candidate, self.measuring)
        if run.gap:
            return ended(result="failed", why=run.gap, run=run.report.id)
        self._tried.add(new.prompt.strip())
        ended = partial(ended, run=run.report.id, accuracy=run.accuracy)
        if run.harm:
            return ended(result="refused", why=run.harm)
        if not run.is_gain:
            return ended(result="not_better", why="it is no better than the start")
        if (accuracy := run.accuracy.candidate or 0) <= self.accuracy:
            return ended(result="not_better", why=f"it is no better than {self.accuracy:.1%}")
        self.best, self.accuracy = candidate, accuracy
        return ended(result="better", why="it is the best so far")

    def _alone(self, step: str, rows: Dataset) -> Measured:
        run = self._measure(step, None, self.best, rows)
        if run.gap:
            raise Unavailable(f"{self.best.name} could not be measured: {run.gap}")
        return run

    def _measure(
        self, step: str, baseline: Release | None, candidate: Release, rows: Dataset
    ) -> Measured:
        subject = self._goal.subject(baseline, candidate)
        limits = Limits(self._goal.concurrency or subject.rules.concurrency, self._writer.left())
        run = measure(self._bench, subject, rows, limits, partial(self._progress, step))
        self._writer.charge(run.cost)
        return run


def _halves(goal: Goal) -> parts.Parts:
    """Of the rows that can be judged. It refuses before any call what could not be measured."""
    release, name = goal.release, goal.dataset.name
    if release.system_prompt is None:
        raise BadInput(f"{release.name} has no `request.system_prompt`, so no prompt to refine")
    check_discreet(release, {"prompt": release.system_prompt}, goal.dataset.rows)
    studied, measuring = (
        list(filter(goal.can_judge, half)) for half in parts.divide(goal.dataset.rows, release)
    )
    if min(len(studied), len(measuring)) < FEWEST_ROWS:
        needs = "" if goal.policy.verdicts else ", a grader or a trusted judge with a rubric"
        raise BadInput(
            f"the development rows of {name} give {count(len(studied), 'row')} to study "
            f"and {len(measuring):,} to measure on, and each half needs {FEWEST_ROWS}; related "
            f"rows stay together, and a row needs a reference{needs}. "
            "`lastgood dataset generate` writes more"
        )
    subject = goal.subject(None, release)
    cases_of(subject, studied)
    if goal.policy.verdicts and not any(c.should_enforce for c in cases_of(subject, measuring)):
        raise BadInput(
            f"no measuring row of {name} expects an enforcing verdict, so a prompt that allows "
            "everything would look perfect; add some as development rows"
        )
    return parts.Parts(studied, measuring)
