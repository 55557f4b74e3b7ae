"""A judge in shadow. It grades a sample of pairs, after each has been counted as a pair."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable, Sequence

from ..core.errors import LastgoodError
from ..core.grading.weight import UnitCap
from ..core.model import evidence
from ..core.model.events import Exchange
from ..core.model.evidence import Weight
from ..core.model.policy import Policy
from ..core.outage import Outage
from ..core.protocols.base import Reply
from ..core.redact import Redactor
from ..core.store import Store
from ..core.upstream.client import Session
from ..judge import exhibits
from ..judge.grader import ModelGrader
from ..judge.model import ModelError

log = logging.getLogger(__name__)

Count = Callable[[str], Awaitable[None]]
"""Takes the cell that a pair is counted in."""

_AT_ONCE = 16
"""Pairs, for one judge on one worker."""
_RETRIES = 2
_OUTCOMES = {"first": 1, "tie": 0, "second": -1}


class Seat:
    """One judge, its budget and its calls under way."""

    def __init__(
        self, name: str, policy: Policy, store: Store, session: Session, tasks: asyncio.TaskGroup
    ) -> None:
        self.name, self._spec, self._service = name, policy.judges[name], policy.service
        self._store, self._session, self._tasks = store, session, tasks
        self._redactor, self._cap = Redactor(policy.redact), UnitCap(policy.unit_cap)
        self._grader: ModelGrader | None = None
        self._pending: set[asyncio.Task[None]] = set()
        self._turns, self._is_closed = asyncio.Semaphore(_AT_ONCE), False
        self._calls_paid, self._spend_paid = 0, 0.0
        self._outage, self._last_error = Outage(f"draw on the budget of {name}"), ""

    async def draw(self, exchanges: Sequence[Exchange]) -> tuple[list[int], list[int]]:
        """The places of those that it will grade, and of those that it has no money left for.

        Only arrival, the unit and chance decide, so the sample owes nothing to any answer.
        """
        now, share = time.monotonic(), self._spec.sample
        drawn = [
            n
            for n, exchange in enumerate(exchanges)
            if not self._cap.weigh(exchange.unit, False, now) & Weight.PAST_ANY
            and random.random() < share
        ]
        drawn = random.sample(drawn, min(len(drawn), max(_AT_ONCE - len(self._pending), 0)))
        if not drawn:
            return [], []
        # A pair takes two calls. Retries and money are paid for with the next draw.
        caps = self._spec.budget.calls_per_minute / 2, self._spec.budget.spend_per_day
        model = self._grader.model if self._grader else None
        calls = max(model.calls - self._calls_paid, 0) if model else 0
        spend = model.spent - self._spend_paid if model else 0
        self._calls_paid, self._spend_paid = self._calls_paid + calls, self._spend_paid + spend
        with self._outage:
            grant = await self._store.budgets.draw(
                self._service, caps, (len(drawn), 0), (calls / 2, spend), self.name
            )
            return drawn[: grant.urgent], drawn if grant.why_not_more == "spend_cap" else []
        self._calls_paid, self._spend_paid = self._calls_paid - calls, self._spend_paid - spend
        return [], []

    def hear(self, body: bytes, baseline: Reply, candidate: Reply, count: Count) -> None:
        """Counts the pair once it is graded. It may have to wait: one turned away would count
        against the candidate, and `draw` takes no more until there is room."""
        if self._is_closed:
            return
        task = self._tasks.create_task(self._hear(body, baseline, candidate, count))
        self._pending.add(task)
        task.add_done_callback(self._pending.discard)

    @property
    def is_busy(self) -> bool:
        return bool(self._pending)

    def close(self) -> None:
        self._is_closed = True
        for task in self._pending:
            task.cancel()

    async def _hear(self, body: bytes, baseline: Reply, candidate: Reply, count: Count) -> None:
        try:
            async with self._turns:
                cell = evidence.scored(self.name, await self._outcome(body, baseline, candidate))
        except Exception as error:  # No trouble of a judge's may reach the rest of the worker.
            why = error.kind if isinstance(error, ModelError) else "unusable"
            cell = evidence.ungraded(self.name, why)
            if why != self._last_error:
                said = error if isinstance(error, LastgoodError) else type(error).__name__
                log.warning("%s's judge %s gave no grade: %s", self._service, self.name, said)
            self._last_error = why
        await count(cell)

    async def _outcome(self, body: bytes, baseline: Reply, candidate: Reply) -> int:
        def redacted() -> list[str]:
            texts = exhibits.of_request(body), *map(exhibits.of_reply, (baseline, candidate))
            return list(map(self._redactor.redact, texts))

        request, theirs, ours = await asyncio.to_thread(redacted)
        if theirs == ours:  # Any other grade would be the judge's noise.
            return 0
        grader = await self._seated()
        self._calls_paid += 2
        return _OUTCOMES[(await grader.compare(request, theirs, ours)).winner]

    async def _seated(self) -> ModelGrader:
        """Not before it is needed, so that a missing secret or manifest stops no mirroring."""
        if not self._grader:
            release = await self._store.catalog.release(self._service, self._spec.model)
            self._grader = self._grader or ModelGrader.of(
                self._session, self.name, self._spec, release, retries=_RETRIES
            )
        return self._grader
