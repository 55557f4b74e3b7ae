"""Tries a judge on labelled rows, and records what it found and of what."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import TypeVar

import msgspec

from ..core.errors import Unavailable
from ..core.model.judges import Calibration, CalibrationPins, Judge
from ..core.model.manifest import digest
from .grader import PROMPT_VERSION, ModelGrader
from .labels import Labelled
from .measures import Trial, measure
from .model import Model, ModelError

Reply = TypeVar("Reply")


def recorded(rows: Sequence[Labelled]) -> list[Trial]:
    return [Trial(row, row.recorded) for row in rows if row.label]


async def asked(
    grader: ModelGrader,
    rows: Sequence[Labelled],
    *,
    concurrency: int,
    max_spend: float,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Trial]:
    """A bad reply counts against the judge. A failing endpoint does not: it stops the run."""
    settled = [row for row in rows if row.label]
    trials: list[Trial] = []

    async def work(left: Iterator[Labelled]) -> None:
        for row in left:
            if (spent := grader.model.spent) >= max_spend:
                done = f"{len(trials):,} of {len(settled):,} rows"
                raise Unavailable(f"stopped at {spent:.2f} spent, after {done}; see --max-spend")
            try:
                trials.append(await (_graded if grader.spec.rubric else _compared)(grader, row))
            except ModelError as error:
                raise Unavailable(f"stopped at line {row.line}: {error}") from None
            progress(len(trials), len(settled))

    left = iter(settled)
    try:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(concurrency):
                tasks.create_task(work(left))
    except* Unavailable as errors:
        raise errors.exceptions[0] from None
    return sorted(trials, key=lambda trial: trial.row.line)


def calibration(
    judge: Judge, rows: Sequence[Labelled], trials: Sequence[Trial], model: Model | None, actor: str
) -> Calibration:
    """Unsigned. `model` is the one that was asked, if any was."""
    return Calibration(
        service=judge.service,
        judge=judge.name,
        at=datetime.now(UTC),
        actor=actor,
        pins=CalibrationPins(
            grading=judge.spec.grading_digest,
            model=digest(model.release) if model else None,
            prompt=PROMPT_VERSION,
            labels=hashlib.sha256(msgspec.json.encode(list(rows))).hexdigest(),
        ),
        measures=measure(judge.spec, rows, trials),
        spent=model.spent if model else 0,
    )


async def _graded(grader: ModelGrader, row: Labelled) -> Trial:
    async def grade(*, best_first: bool = False) -> str | None:
        given = await _if_readable(
            grader.grade(
                row.request,
                row.answers[0],
                rubric=row.rubric,
                reference=row.reference,
                best_first=best_first,
            )
        )
        return given.grade if given else None

    return Trial(row, await grade(), (await grade(),), (await grade(best_first=True),))


async def _compared(grader: ModelGrader, row: Labelled) -> Trial:
    first, again = [
        await _if_readable(
            grader.compare(row.request, *row.answers, rubric=row.rubric, reference=row.reference)
        )
        for _ in range(2)
    ]
    winners = [found.winner if found else None for found in (first, again)]
    return Trial(row, winners[0], (winners[1],), flipped=first.flipped if first else None)


async def _if_readable(asking: Awaitable[Reply]) -> Reply | None:
    try:
        return await asking
    except ModelError as error:
        if error.is_bad_reply:
            return None
        raise
