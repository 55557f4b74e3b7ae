"""Completes an exchange into a pair, by asking the release that did not answer it."""

import asyncio
from typing import NamedTuple, Self

import aiohttp

from ..core.errors import BadInput
from ..core.grading.slices import Slicer
from ..core.grading.verdicts import VerdictReader
from ..core.model.events import ABANDONED, OVERSIZE, Answer, Exchange, Request
from ..core.model.evidence import NOT_ASKED, Pair, skipped
from ..core.model.manifest import Release
from ..core.model.policy import Policy
from ..core.model.state import Rollout
from ..core.store import Store
from ..core.upstream.shadow_call import ask

_SMALL_ANSWER = 64 << 10


class _Reading(NamedTuple):
    answer: Answer
    rank: int


class _Side(NamedTuple):
    release: Release
    reader: VerdictReader

    def read(self, answer: Answer) -> _Reading:
        return _Reading(answer, self.reader.rank(answer))


class Comparer:
    def __init__(
        self, session: aiohttp.ClientSession, policy: Policy, baseline: Release, candidate: Release
    ) -> None:
        self.policy = policy
        self.slicer = Slicer(policy)
        self._session = session
        self._baseline = _Side(baseline, VerdictReader(policy, baseline.manifest.verdict))
        self._candidate = _Side(candidate, VerdictReader(policy, candidate.manifest.verdict))
        self._enforcing = policy.mildest_enforcing

    @classmethod
    async def of(
        cls, store: Store, session: aiohttp.ClientSession, service: str, rollout: Rollout
    ) -> Self:
        return cls(
            session,
            await store.catalog.document(Policy, rollout.policy),
            await store.catalog.release(service, rollout.baseline),
            await store.catalog.release(service, rollout.candidate),
        )

    async def compare(self, exchange: Exchange) -> str:
        """The cell to count it in. Whether the baseline is asked again depends on it alone."""
        request, live = exchange.request, exchange.answer
        again = None
        if live is None:
            candidate, baseline = await self._ask_both(request)
        elif exchange.by_candidate:
            candidate, baseline = (
                self._candidate.read(live),
                await self._ask(self._baseline, request),
            )
        elif (baseline := self._baseline.read(live)).rank >= self._enforcing:
            candidate, again = await self._ask_both(request)
        else:
            candidate = await self._ask(self._candidate, request)
        if reason := _excuse(baseline.answer, candidate.answer) or _excuse(
            candidate.answer, baseline.answer
        ):
            return skipped(reason)
        if not again and baseline.rank >= self._enforcing:
            again = await self._ask(self._baseline, request)
        return Pair(baseline.rank, candidate.rank, again.rank if again else NOT_ASKED).cell

    async def _ask_both(self, request: Request) -> tuple[_Reading, _Reading]:
        """At the same moment, so that an outage which they share strikes both."""
        return await asyncio.gather(
            self._ask(self._candidate, request), self._ask(self._baseline, request)
        )

    async def _ask(self, side: _Side, request: Request) -> _Reading:
        try:
            return side.read(await ask(self._session, side.release, request, self.policy.timeout))
        except BadInput:
            return side.read(Answer(400, 0))  # As the gateway would have answered.


def _excuse(answer: Answer, other: Answer) -> str | None:
    """An answer that was not seen whole is a failure only if the other release did far better."""
    if answer.status == ABANDONED and other.seconds > answer.seconds / 2:
        return "client_left"
    if answer.status == OVERSIZE and (other.status == OVERSIZE or len(other.body) > _SMALL_ANSWER):
        return "too_large"
    return None
