"""A run's judges in its report: what each found, and what each was trusted on."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..core.model.manifest import digest
from ..core.model.report import JudgePin, JudgeResult
from ..judge.grader import PROMPT_VERSION
from .jury import FIXTURES, Opinion, jurors
from .marking import Mark, Marked
from .runs import Answers
from .scores import compare
from .setup import BASELINE, CANDIDATE, Setup, Subject


def results(setup: Setup, rows: Sequence[Marked], answers: Answers) -> Iterator[JudgeResult]:
    for juror in jurors(setup):
        seen = [(row, it) for row in rows if (it := row.opinions.get(juror.name))]
        asked = [(row, it) for row, it in seen if it.is_complete]
        passes = Counter(
            (
                _passes(row.baseline, BASELINE, it) if row.baseline else None,
                _passes(row.candidate, CANDIDATE, it),
            )
            for row, it in asked
        )
        yield JudgeResult(
            name=juror.name,
            model=juror.model.name,
            diagnostic=setup.diagnostic.get(juror.name),
            score=compare(passes),
            errors=Counter(it.error for _, it in asked if it.error),
            unasked=len(seen) - len(asked),
            faults=tuple(juror.faults(answers.grades_of(FIXTURES))),
        )


def _passes(mark: Mark | None, side: int, opinion: Opinion) -> bool:
    return bool(mark and not (mark.is_error or opinion.error or side in opinion.failed))


def pins(subject: Subject) -> dict[str, JudgePin]:
    return {
        name: JudgePin(
            grading=judge.spec.grading_digest,
            fixtures=digest(judge.spec.fixtures),
            prompt=PROMPT_VERSION,
            model=judge.model and digest(judge.model),
            calibration=judge.calibration and digest(judge.calibration),
        )
        for name, judge in subject.judges.items()
    }
