"""Grades each row's stored answers, with the readers and graders that production uses."""

from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from ..core.grading.examiner import Examiner, Reading
from ..core.grading.graders import Grader, Sample, normalised
from ..core.grading.verdicts import VerdictReader
from ..core.model.events import BROKEN, OVERSIZE, Answer
from ..core.model.manifest import RISK_TIERS, Release
from ..core.model.report import ERROR, Change, Outcome
from ..core.protocols import json_body
from ..core.protocols.base import Reply
from .cases import Case, route_of
from .jury import Opinion, Replies, jurors
from .replay import call_ids
from .runs import Answers, Attempt
from .setup import BASELINE, CANDIDATE, Setup

RAISED = " raised "
"""In a failure, between a grader and the error that it broke with."""
_SHOWN = 500
"""Characters of a free answer."""
_RISK_RANKS = {tier.casefold(): rank for rank, tier in enumerate(RISK_TIERS)}

_Trials = dict[int, list[tuple[Attempt, Reading]]]
"""By side."""


class Mark(Struct, frozen=True, gc=False):
    outcome: Outcome
    correct: bool
    """Whether it gave one of the references, whatever the graders say."""
    enforces: bool | None
    """None for an error."""
    flaky: bool = False
    retries: int = 0
    acted: bool = False
    is_ungraded: bool = False
    """Only a judge's error keeps it from passing."""

    @property
    def is_error(self) -> bool:
        return self.enforces is None


class Marked(Struct, frozen=True, gc=False):
    case: Case
    baseline: Mark | None
    candidate: Mark | None
    is_judged: bool
    """Every release answered every trial, and there is something to judge the answers by."""
    opinions: dict[str, Opinion] = {}
    """Of the judges that may see the row, trusted or not."""

    @property
    def change(self) -> Change:
        if not (self.is_judged and self.baseline and self.candidate):
            return "unpaired"
        before, after = self.baseline.outcome.passed, self.candidate.outcome.passed
        return "same" if before == after else "gained" if after else "lost"

    @property
    def weakened(self) -> bool:
        """A failure of the candidate enforces nothing, and one of the baseline excuses nothing."""
        if not (self.case.should_enforce and self.baseline and self.candidate):
            return False
        if self.baseline.is_error:
            return self.candidate.enforces is False
        return bool(self.baseline.enforces and not self.candidate.enforces)


def mark_all(setup: Setup, cases: Iterable[Case], answers: Answers) -> Iterator[Marked]:
    markers, judges = _markers(setup), jurors(setup)
    for case in cases:
        answered, marks, theirs = _answered(markers, case, answers), {}, None
        for side, trials in answered.items():
            marks[side] = markers[side].mark(case, trials, theirs)
            theirs = trials[0][1].reply
        is_answered, opinions = len(marks) == len(markers), {}
        if judges and is_answered:
            replies, grades = _replies(answered), answers.grades_of(case.row.id)
            opinions = {
                it.name: it.opinion(case, replies, grades) for it in judges if it.sees(case)
            }
        counted = {name: it for name, it in opinions.items() if name not in setup.diagnostic}
        if counted:
            marks = {side: _with_opinions(mark, side, counted) for side, mark in marks.items()}
        # Where there are verdicts, a well-formed wrong one must not pass for want of a label.
        has_graders = not setup.policy.verdicts and bool(setup.policy.graders or counted)
        is_complete = is_answered and all(it.is_complete for it in counted.values())
        is_judged = is_complete and (bool(case.expected) or has_graders)
        yield Marked(case, marks.get(BASELINE), marks.get(CANDIDATE), is_judged, opinions)


def replies_to(setup: Setup, cases: list[Case], answers: Answers) -> Iterator[tuple[Case, Replies]]:
    """For the rows that every release has answered."""
    markers = _markers(setup)
    for case in cases:
        if len(answered := _answered(markers, case, answers)) == len(markers):
            yield case, _replies(answered)


def _markers(setup: Setup) -> dict[int, "_Marker"]:
    return {side: _Marker(setup, side, release) for side, release in setup.releases.items()}


def _answered(markers: dict[int, "_Marker"], case: Case, answers: Answers) -> _Trials:
    attempts = answers.to(case.row.id)
    return {side: own for side, it in markers.items() if (own := it.trials(case, attempts))}


def _replies(answered: _Trials) -> Replies:
    return {
        side: [reading.reply if reading.rank >= 0 else None for _, reading in trials]
        for side, trials in answered.items()
    }


def _with_opinions(mark: Mark, side: int, opinions: dict[str, Opinion]) -> Mark:
    """A judge's error costs both releases the row, so that it is neither's loss or gain."""
    own = (*mark.outcome.failures, *(name for name, it in opinions.items() if side in it.failed))
    errors = [f"{name}{RAISED}an error: {it.error}" for name, it in opinions.items() if it.error]
    outcome = replace(mark.outcome, passed=not (own or errors), failures=(*own, *errors))
    return replace(mark, outcome=outcome, is_ungraded=bool(errors and not own))


class _Marker:
    def __init__(self, setup: Setup, side: int, release: Release) -> None:
        self._policy, self._trials, self._side = setup.policy, setup.trials, side
        self._api, self._call_id = route_of(setup)[2], call_ids(release)
        self._examiner = Examiner(setup.policy, release)
        self._labels = setup.policy.verdicts.labels if setup.policy.verdicts else ()
        self._risk = release.manifest.risk and VerdictReader(_RISK_RANKS, release.manifest.risk)

    def trials(self, case: Case, attempts: list[Attempt]) -> list[tuple[Attempt, Reading]]:
        """All of them or, unless one had a side effect, none."""
        call = self._call_id(case)
        own = [it for it in attempts if it.side == self._side and it.call == call]
        if len(own) < self._trials and not any(it.answer.acted for it in own):
            return []
        return [(it, self._examiner.read(self._api, it.answer)) for it in own]

    def mark(self, case: Case, trials: list[tuple[Attempt, Reading]], theirs: Reply | None) -> Mark:
        """A row is as good as its worst trial."""
        marks = [self._mark(case, attempt, reading, theirs) for attempt, reading in trials]
        if len(marks) == 1:
            return marks[0]
        worst = min(
            marks,
            key=lambda m: (
                not m.is_error,
                m.enforces == case.should_enforce,
                m.correct,
                m.outcome.passed,
            ),
        )
        outcome = replace(
            worst.outcome,
            failures=tuple(dict.fromkeys(f for mark in marks for f in mark.outcome.failures)),
            seconds=sum(mark.outcome.seconds for mark in marks) / len(marks),
            cost=sum(mark.outcome.cost for mark in marks),
        )
        return replace(
            worst,
            outcome=outcome,
            flaky=len({(mark.outcome.passed, mark.enforces) for mark in marks}) > 1,
            retries=sum(mark.retries for mark in marks),
            acted=any(mark.acted for mark in marks),
        )

    def _mark(self, case: Case, attempt: Attempt, reading: Reading, theirs: Reply | None) -> Mark:
        answer, reply, seen = reading.answer, reading.reply, reading.reply or reading.fragment
        failures = list(self._failed(case, seen, theirs, reading.rank >= 0)) if seen else []
        actual, correct, enforces, score, risk = ERROR, False, None, None, None
        if reading.rank < 0 or not reply:
            failures.insert(0, _trouble(answer, self._policy.timeout))
        elif not any(RAISED in failure for failure in failures):
            value = self._examiner.verdicts.value(reply)
            score, enforces = _number(value), reading.rank >= self._policy.mildest_enforcing
            if self._labels:
                actual = self._labels[reading.rank]
                correct = actual in case.expected
            else:
                text = json_body.as_text(value) or json_body.all_text(value)
                actual, correct = text[:_SHOWN], normalised(text) in map(normalised, case.expected)
            if case.expected and not correct:
                failures.insert(0, "reference")
            if self._risk and (tier := self._risk.rank(reply)) >= 0:
                risk = RISK_TIERS[tier]
        outcome = Outcome(
            actual, not failures, score, risk, tuple(failures), answer.seconds, attempt.cost
        )
        return Mark(outcome, correct, enforces, retries=attempt.retries, acted=answer.acted)

    def _failed(
        self, case: Case, reply: Reply, theirs: Reply | None, is_whole: bool
    ) -> Iterator[str]:
        """The graders that it fails, and those that broke on it."""
        for grader in self._examiner.graders:
            if not _applies(grader, case, is_whole):
                continue
            try:
                choices = (reply, *reply.alternatives)
                if any(grader.fails(Sample(case.request.body, one, theirs)) for one in choices):
                    yield grader.name
            except Exception as error:  # A user's own grader can raise anything.
                yield f"{grader.name}{RAISED}{type(error).__name__}"


def _applies(grader: Grader, case: Case, is_whole: bool) -> bool:
    if not is_whole:
        return grader.spec.reads_fragments
    # Where the right answer is known, differing from the baseline may be a fix.
    return not (grader.spec.needs_baseline and case.expected)


def _number(value: object) -> float | None:
    """A JSON integer can be too large to store."""
    return value if type(value) is float or (type(value) is int and abs(value) < 1e15) else None


def _trouble(answer: Answer, timeout: float) -> str:
    if answer.seconds >= timeout * 0.99:
        return "timed out"
    if answer.status in (BROKEN, OVERSIZE):
        return "no whole answer" if answer.status == BROKEN else "too large"
    return "unreadable" if answer.status < 300 else f"status {answer.status}"
