"""One rollout's bounded pool of mirrored calls. A slow candidate fills only its own lane."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from ..core.model.events import TICK, Exchange, Observation
from ..core.model.evidence import skipped
from .comparer import Comparer

log = logging.getLogger(__name__)

MAX_LAG = 10.0
"""Seconds that an exchange may wait, from its answer, before it is shed."""
_MAX_WAITING_BYTES = 32 << 20
_BYTES_PER_EXCHANGE = 1_000


class _Waiting(NamedTuple):
    source: str
    exchange: Exchange
    size: int
    shed_at: float


class Lane:
    """It sheds by arrival and age alone, so no slice and no kind of answer is favoured."""

    def __init__(
        self,
        rollout: str,
        comparer: Comparer,
        tasks: asyncio.TaskGroup,
        emit: Callable[[str, Observation], None],
    ) -> None:
        self.rollout = rollout
        self.calling = 0
        self._comparer, self._tasks, self._emit = comparer, tasks, emit
        self._waiting: deque[_Waiting] = deque()
        self._room = _MAX_WAITING_BYTES

    def add(self, source: str, exchanges: list[Exchange], now: float) -> None:
        """`now` is Redis's time, by which the exchanges were stamped."""
        to_monotonic = time.monotonic() - now
        for exchange in exchanges:
            size = exchange.size + _BYTES_PER_EXCHANGE
            if size > self._room:
                self._observe(source, exchange, skipped("shed"))
                continue
            self._room -= size
            took = exchange.answer.seconds if exchange.answer else 0
            answered = exchange.tick * TICK + took + to_monotonic
            self._waiting.append(_Waiting(source, exchange, size, answered + MAX_LAG))
        for _ in range(min(len(self._waiting), self._comparer.policy.concurrency - self.calling)):
            self.calling += 1
            self._tasks.create_task(self._work())

    def close(self, reason: str) -> None:
        """Make no more calls. Those under way finish and are counted."""
        while self._waiting:
            source, exchange, _, _ = self._waiting.popleft()
            self._observe(source, exchange, skipped(reason))

    async def _work(self) -> None:
        try:
            while self._waiting:
                source, exchange, size, shed_at = self._waiting.popleft()
                self._room += size
                if time.monotonic() > shed_at:
                    self._observe(source, exchange, skipped("shed"))
                else:
                    self._observe(source, exchange, await self._compare(exchange))
        finally:
            self.calling -= 1

    async def _compare(self, exchange: Exchange) -> str:
        try:
            return await self._comparer.compare(exchange)
        except Exception as error:  # One odd request must not take the whole worker down.
            log.error("could not mirror a request: %s", type(error).__name__)
            return skipped("internal_error")

    def _observe(self, source: str, exchange: Exchange, *cells: str) -> None:
        slices = self._comparer.slicer.slices(exchange.request)
        self._emit(
            self.rollout,
            Observation(source, exchange.tick, exchange.step, exchange.by_candidate, slices, cells),
        )
