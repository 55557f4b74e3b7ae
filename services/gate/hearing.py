"""Asks a run's judges about its stored answers, each question once."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from ..core.background import background
from ..core.errors import BadInput, Unavailable
from ..core.upstream.client import Session
from ..core.upstream.reach import why_unreachable
from ..judge.grader import ModelGrader
from ..judge.model import ModelError
from ..judge.standing import address
from .cases import Case
from .jury import FIXTURES, Juror, Question, jurors
from .marking import replies_to
from .replay import Limits, Progress, over_budget
from .runs import Answers, Grade
from .setup import Setup

_Due = Iterator[tuple[str, bytes, Question]]
"""Each question with its row and its key."""


class Hearing:
    def __init__(self, setup: Setup, cases: list[Case], answers: Answers, limits: Limits) -> None:
        self._setup, self._cases, self._answers, self._limits = setup, cases, answers, limits
        self.is_over_budget = False

    async def run(self, spent: float, progress: Progress) -> None:
        """`spent` is what the releases cost. Trusted judges go first, so the rest take no money
        that a gate needs."""
        self._spent = spent + sum(it.cost for *_, it in self._answers.grades())
        async with Session() as session:
            for juror in sorted(jurors(self._setup), key=lambda juror: not juror.is_trusted):
                with suppress(*() if juror.is_trusted else (BadInput, Unavailable)):
                    self._grader, self._paid = await _seated(session, self._setup, juror), 0.0
                    due = self._unasked(juror, progress)
                    async with background() as tasks:
                        workers = range(self._limits.concurrency)
                        await asyncio.wait([tasks.create_task(self._work(due)) for _ in workers])

    @property
    def stopped(self) -> str:
        return over_budget(self._spent) if self.is_over_budget else ""

    def _unasked(self, juror: Juror, progress: Progress) -> _Due:
        def of(row: str, questions: Iterator[Question]) -> _Due:
            grades = self._answers.grades_of(row)
            due = {juror.key(it): it for it in questions if not juror.grade_of(it, grades)}
            return ((row, key, question) for key, question in due.items())

        fixtures = (one for _, of_a_kind in juror.spec.fixtures for one in of_a_kind)
        yield from of(FIXTURES, filter(None, map(juror.about, fixtures)))
        cases = list(filter(juror.sees, self._cases))
        for n, (case, replies) in enumerate(replies_to(self._setup, cases, self._answers)):
            progress(n, len(cases))
            yield from of(case.row.id, (it for _, it in juror.questions(case, replies)))

    async def _work(self, due: _Due) -> None:
        for row, key, question in due:
            if self._spent >= self._limits.max_spend:
                self.is_over_budget = True
                return
            try:
                fails, error = await self._ask(question), ""
            except ModelError as failure:
                fails, error = (), failure.kind
            # Calls overlap, so this is the cost since the last grade. Only the sum is ever read.
            cost = self._grader.model.spent - self._paid
            self._paid, self._spent = self._paid + cost, self._spent + cost
            self._answers.add_grades([(row, key, Grade(fails, error, cost))])

    async def _ask(self, question: Question) -> tuple[bool, ...]:
        request, rubric, reference = question.request, question.rubric, question.reference
        if self._grader.spec.rubric:
            [answer] = question.answers
            grade = await self._grader.grade(request, answer, rubric=rubric, reference=reference)
            return (not grade.passes,)
        first, second = question.answers
        said = await self._grader.compare(
            request, first, second, rubric=rubric, reference=reference
        )
        return said.winner == "second", said.winner == "first"


async def check(setup: Setup) -> None:
    """That each trusted judge can be asked, before the releases' answers are paid for."""
    async with Session() as session:
        for juror in jurors(setup):
            if juror.is_trusted:
                await _seated(session, setup, juror)


async def _seated(session: Session, setup: Setup, juror: Juror) -> ModelGrader:
    grader = ModelGrader.of(
        session, juror.name, juror.spec, juror.model, retries=setup.rules.retries
    )
    if why := await why_unreachable(url := address(setup.judges[juror.name])):
        raise Unavailable(f"the model of the judge {juror.name}, {url}, cannot be reached: {why}")
    return grader
