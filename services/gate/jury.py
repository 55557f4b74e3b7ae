"""What a run asks its judges, and what their stored grades say of each row."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct

from ..core.model.graders import Fixture
from ..core.model.manifest import digest
from ..core.protocols.base import Reply
from ..judge import exhibits
from ..judge.grader import PROMPT_VERSION
from .cases import Case
from .fixtures import Untried, faults_of, sample_of
from .runs import Grade
from .setup import BASELINE, CANDIDATE, Setup

FIXTURES = ""
"""In place of a row's id, for the grades of fixtures."""

Replies = Mapping[int, Sequence[Reply | None]]
"""By side, then by trial. None is for an error, which needs no judge to fail."""
Grades = Mapping[bytes, Grade]
"""By their questions' keys."""


class Question(Struct, frozen=True, array_like=True):
    request: str
    answers: tuple[str, ...]
    """One for a rubric, two to compare."""
    rubric: str | None = None
    reference: tuple[str, ...] = ()


class Opinion(NamedTuple):
    """One judge on one row."""

    failed: frozenset[int]
    """The sides."""
    error: str
    """Why it gave no grade, if it was asked and gave none."""
    is_complete: bool
    """False if some of its questions have not been asked."""


class Juror:
    def __init__(self, setup: Setup, name: str) -> None:
        model = setup.judges[name].model
        assert model
        self.name, self.spec, self.model = name, setup.policy.judges[name], model
        self.is_trusted = name not in setup.diagnostic
        self._can_compare = bool(setup.baseline)
        self._identity = self.spec.grading_digest, digest(model), PROMPT_VERSION

    def key(self, question: Question) -> bytes:
        """By content, so that equal answers share one grade, and a changed question has none."""
        written = msgspec.msgpack.encode((self._identity, question))
        return hashlib.blake2b(written, digest_size=16).digest()

    def sees(self, case: Case) -> bool:
        return case.row.sensitivity != "restricted" and (
            bool(self.spec.rubric) or self._can_compare
        )

    def questions(self, case: Case, replies: Replies) -> Iterator[tuple[Sequence[int], Question]]:
        """Each with the sides that its answers came from."""
        request = exhibits.of_request(case.request.body)
        groups = [(side,) for side in replies] if self.spec.rubric else [(BASELINE, CANDIDATE)]
        for sides in groups:
            for trial in zip(*(replies[side] for side in sides), strict=False):
                if len(answers := tuple(map(exhibits.of_reply, filter(None, trial)))) == len(sides):
                    yield sides, Question(request, answers, case.row.rubric, case.expected)

    def opinion(self, case: Case, replies: Replies, grades: Grades) -> Opinion:
        """A row is as good as its worst trial."""
        failed, error, is_complete = set[int](), "", True
        for sides, question in self.questions(case, replies):
            if grade := self.grade_of(question, grades):
                failed.update(side for side, bad in zip(sides, grade.fails, strict=False) if bad)
                error = error or grade.error
            else:
                is_complete = False
        return Opinion(frozenset(failed), error, is_complete)

    def grade_of(self, question: Question, grades: Grades) -> Grade | None:
        if len(question.answers) > len(set(question.answers)):  # No judge is needed for a tie.
            return Grade((False, False))
        return grades.get(self.key(question))

    def about(self, fixture: Fixture) -> Question | None:
        """None for a fixture that gives a pairwise judge no `baseline` to compare with."""
        sample = sample_of(fixture)
        replies = (sample.reply,) if self.spec.rubric else (sample.reference, sample.reply)
        answers = tuple(map(exhibits.of_reply, filter(None, replies)))
        request = exhibits.of_request(fixture.request.encode())
        return Question(request, answers) if len(answers) == len(replies) else None

    def faults(self, grades: Grades) -> Iterator[str]:
        """On its fixtures."""

        def fails(fixture: Fixture) -> bool:
            if not (question := self.about(fixture)):
                raise Untried("has no `baseline` to compare with in")
            if not (grade := self.grade_of(question, grades)):
                raise Untried("was not asked")
            if grade.error:
                raise Untried(f"gave no grade ({grade.error}) on")
            return grade.fails[-1]

        return faults_of(self.name, self.spec.fixtures, fails)


def jurors(setup: Setup) -> list[Juror]:
    return [Juror(setup, name) for name in setup.judges]
