"""One rollout's bounded pool of mirrored calls. A slow candidate fills only its own lane."""

import asyncio
import random
import time
from collections import deque

from msgspec import Struct

from ..core.model.events import TICK, Exchange
from .allowance import Allowance
from .crowding import Crowding
from .inspector import Inspector, Job, reason_for

MAX_LAG = 10.0
"""Seconds that an exchange may wait, from its answer, before it is shed."""
_MAX_WAITING_BYTES = 32 << 20
_BYTES_PER_EXCHANGE = 1_000


class _Waiting(Struct, frozen=True, gc=False):
    job: Job
    is_timed: bool
    size: int
    shed_at: float


class Lane:
    """It sheds by arrival and age alone, so no slice and no kind of answer is favoured."""

    def __init__(
        self,
        rollout: str,
        inspector: Inspector,
        allowance: Allowance,
        concurrency: int,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self.rollout = rollout
        self.calling = 0
        self._inspector, self._allowance = inspector, allowance
        self._concurrency, self._tasks = concurrency, tasks
        self._waiting: deque[_Waiting] = deque()
        self._crowding = Crowding()
        self._room = _MAX_WAITING_BYTES
        self._closed: str | None = None

    async def add(self, source: str, exchanges: list[Exchange], now: float) -> None:
        """`now` is Redis's time, by which the exchanges were stamped."""
        to_monotonic = time.monotonic() - now
        jobs = await self._afford(await self._screen(source, exchanges))
        await self._inspector.draw_for_judges(jobs)
        arrived = time.monotonic() - to_monotonic
        for job in jobs:
            exchange = job.exchange
            size = exchange.size + _BYTES_PER_EXCHANGE
            if self._closed or size > self._room:
                self._inspector.skip(job, self._closed or "shed")
                continue
            self._room -= size
            answered = exchange.tick * TICK + (exchange.answer.seconds if exchange.answer else 0)
            is_timed = not self._crowding.delays(source, exchange, arrived)
            self._waiting.append(_Waiting(job, is_timed, size, answered + to_monotonic + MAX_LAG))
        for _ in range(min(len(self._waiting), self._concurrency - self.calling)):
            self.calling += 1
            self._tasks.create_task(self._work())

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    @property
    def has_calls_to_stop(self) -> bool:
        return bool(self._waiting) or any(judge.is_busy for judge in self._inspector.judges)

    def close(self, reason: str) -> None:
        """Make no more calls. Those under way finish and are counted, except a judge's."""
        self._closed = reason
        for judge in self._inspector.judges:
            judge.close()
        while self._waiting:
            self._inspector.skip(self._waiting.popleft().job, reason)

    async def _screen(self, source: str, exchanges: list[Exchange]) -> list[Job]:
        jobs = []
        for exchange in exchanges:
            job = Job(source, exchange)
            try:
                if exchange.by_candidate and self._inspector.has_critical:
                    job = await self._inspector.screen(job)
            except Exception as error:
                self._inspector.skip(job, reason_for(error))
                continue
            if exchange.slices is None:
                jobs.append(job)
            else:
                self._inspector.skip(job, "too_large")
        return jobs

    async def _afford(self, jobs: list[Job]) -> list[Job]:
        urgent = [job for job in jobs if job.exchange.by_candidate]
        others = [job for job in jobs if not job.exchange.by_candidate]
        grant = await self._allowance.draw(len(urgent), len(others))
        if grant.urgent + grant.others == len(jobs):
            return jobs
        granted = []
        for group, n in ((urgent, grant.urgent), (others, grant.others)):
            random.shuffle(group)
            granted += group[:n]
            for job in group[n:]:
                self._inspector.skip(job, grant.why_not_more)
        return granted

    async def _work(self) -> None:
        try:
            while self._waiting:
                waiting = self._waiting.popleft()
                job, self._room = waiting.job, self._room + waiting.size
                if time.monotonic() > waiting.shed_at:
                    self._inspector.skip(job, "shed")
                elif self._allowance.is_backing_off:
                    self._inspector.skip(job, "throttled")
                else:
                    await self._inspector.inspect(job, waiting.is_timed)
        finally:
            self.calling -= 1
