"""Takes one exchange to its observation: asks, grades, and keeps it if the answers disagree."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ..core.grading.examiner import Reading
from ..core.grading.pairs import Grades, Trial
from ..core.grading.slices import Slicer
from ..core.model import evidence
from ..core.model.events import Exchange, Observation
from ..core.model.policy import Policy
from ..core.telemetry import tracing
from .comparer import Comparer, SideEffect, Skip
from .emitter import Emitter
from .pulse import Pulse
from .sampler import Sampler
from .seat import Seat

log = logging.getLogger(__name__)

Result = TypeVar("Result")
_GRADER_SECONDS = 10
_UNGRADED = Grades()


class Job(Struct, frozen=True, gc=False):
    source: str
    exchange: Exchange
    live: Reading | None = None
    """The live answer, if it has been read already."""
    judges: tuple[Seat, ...] = ()
    """Those whose sample it is in."""


class Inspector:
    def __init__(
        self,
        policy: Policy,
        comparer: Comparer,
        sampler: Sampler,
        judges: Sequence[Seat],
        pulse: Pulse,
        emitter: Emitter,
        rollout: str,
    ) -> None:
        self._comparer, self._grader, self._sampler = comparer, comparer.grader, sampler
        self._pulse, self._slicer = pulse, Slicer(policy)
        self._emitter, self._rollout = emitter, rollout
        self._service, self.judges = policy.service, judges
        specs = policy.graders.values()
        self._has_graders, self.has_critical = bool(specs), any(spec.is_critical for spec in specs)
        self._runs_users_code = any(spec.python for spec in specs)

    async def screen(self, job: Job) -> Job:
        """Run the critical graders on what the candidate served, ahead of any queue or call."""
        live = self._comparer.read_live(job.exchange)
        if live:
            await self._screen(job, live)
        return Job(job.source, job.exchange, live)

    async def _screen(self, job: Job, candidate: Reading) -> None:
        if failed := await self._grade(self._grader.critical, job.exchange.request.body, candidate):
            slices = self._slices(job.exchange)
            self._observe(job, slices, list(map(evidence.critical, failed)), is_final=False)
            self._emitter.flush()  # Users are exposed for as long as this waits.
            await self._sampler.offer(job.exchange, slices, failed, None, candidate)

    async def draw_for_judges(self, jobs: list[Job]) -> None:
        """Marks the jobs in each judge's sample, before any call is made for them."""
        for judge in self.judges:
            drawn, unafforded = await judge.draw([job.exchange for job in jobs])
            for n in drawn:
                jobs[n] = replace(jobs[n], judges=(*jobs[n].judges, judge))
            for n in unafforded:
                self._observe(jobs[n], (), [evidence.unafforded(judge.name)], is_final=False)

    def inspect(self, job: Job, is_timed: bool) -> Awaitable[None]:
        return (self._inspect_traced if job.exchange.trace else self._inspect)(job, is_timed)

    async def _inspect_traced(self, job: Job, is_timed: bool) -> None:
        with self._span(job):
            await self._inspect(job, is_timed)

    def _span(self, job: Job) -> AbstractContextManager[object]:
        if not (tracer := tracing.tracer) or tracing.current.get():
            return nullcontext()
        return tracer.span("compare", "CONSUMER", job.exchange.trace, service=self._service)

    async def _inspect(self, job: Job, is_timed: bool) -> None:
        exchange = job.exchange
        slices = self._slices(exchange)
        try:
            live = job.live or self._comparer.read_live(exchange)
            screen = partial(self._screen, job) if self.has_critical else None
            trial = await self._comparer.complete(exchange, slices, live, screen, is_timed)
            grades = (
                await self._grade(self._grader.grades, trial) if self._has_graders else _UNGRADED
            )
            costs, sums = self._grader.costs(trial)
            cells = self._grader.cells(trial, grades) + costs + self._grader.models(trial)
            if is_timed:
                cells += self._grader.timings(trial, self._pulse.lag)
        except SideEffect as effect:
            cells = [evidence.skipped("side_effect"), evidence.side_effect(str(effect))]
            self._observe(job, slices, cells)
        except Exception as error:  # One odd request must not take the whole worker down.
            self.skip(job, reason_for(error))
        else:
            self._observe(job, slices, cells, sums)
            if why := _differences(trial, grades):
                if span := tracing.current.get():
                    span.note(differs=",".join(why))
                await self._sampler.offer(
                    exchange, slices, why, trial.baseline, trial.candidate, trial.weight
                )
            for judge in job.judges:
                if (theirs := trial.baseline.reply) and (ours := trial.candidate.reply):
                    count = partial(self._count_grade, job, trial, judge.name, bool(why))
                    judge.hear(trial.body, theirs, ours, count)

    async def _count_grade(
        self, job: Job, trial: Trial, judge: str, was_offered: bool, cell: str
    ) -> None:
        self._observe(job, trial.slices, [cell], is_final=False)
        if cell == evidence.scored(judge, 1) and not was_offered:
            await self._sampler.offer(
                job.exchange, trial.slices, [judge], trial.baseline, trial.candidate, trial.weight
            )

    def skip(self, job: Job, reason: str) -> None:
        if job.exchange.trace:
            with self._span(job):
                if span := tracing.current.get():
                    span.note(skipped=reason)
        self._observe(job, self._slices(job.exchange), [evidence.skipped(reason)])

    def _slices(self, exchange: Exchange) -> tuple[str, ...]:
        return exchange.slices or self._slicer.slices(exchange.request)

    async def _grade(self, grade: Callable[..., Result], *arguments: Any) -> Result:
        if not self._runs_users_code:
            return grade(*arguments)
        try:
            async with asyncio.timeout(_GRADER_SECONDS):
                return await asyncio.to_thread(grade, *arguments)
        except Exception as error:  # A broken grader has passed nothing, and failed nothing.
            log.error("a grader raised %s", type(error).__name__)
            raise Skip("grader_error") from None

    def _observe(
        self,
        job: Job,
        slices: tuple[str, ...],
        cells: list[str],
        sums: tuple[tuple[str, int], ...] = (),
        is_final: bool = True,
    ) -> None:
        at = job.exchange
        seen = Observation(
            job.source, at.tick, at.step, at.by_candidate, slices, tuple(cells), sums, is_final
        )
        self._emitter.emit(self._rollout, seen)


def reason_for(error: Exception) -> str:
    if isinstance(error, Skip):
        return str(error)
    log.error("could not mirror a request", exc_info=error)
    return "internal_error"


def _differences(trial: Trial, grades: Grades) -> list[str]:
    baseline, candidate = trial.baseline, trial.candidate
    why = sorted(grades.candidate - grades.baseline) if grades.candidate else []
    if baseline.rank != candidate.rank:
        why.append("verdict" if min(baseline.rank, candidate.rank) >= 0 else "failure")
    elif (theirs := baseline.reply) and (ours := candidate.reply):
        if theirs.declines != ours.declines:
            why.append("refusal")
        elif (theirs.tool_calls or ours.tool_calls) and baseline.tools != candidate.tools:
            why.append("tools")
    return why
