"""Completes an exchange into a pair, by asking the release that did not answer it."""

import asyncio
from typing import NamedTuple, Self

import aiohttp

from ..core.errors import BadInput
from ..core.grading.slices import Slicer
from ..core.grading.verdicts import VerdictReader
from ..core.model.events import Exchange, Request
from ..core.model.evidence import REJECTED, Pair
from ..core.model.manifest import Release
from ..core.model.policy import Policy
from ..core.model.state import Rollout
from ..core.store import Store
from ..core.upstream.shadow_call import ask


class _Side(NamedTuple):
    release: Release
    reader: VerdictReader


class Comparer:
    def __init__(
        self, session: aiohttp.ClientSession, policy: Policy, baseline: Release, candidate: Release
    ) -> None:
        self.policy = policy
        self.slicer = Slicer(policy)
        self._session = session
        self._baseline = _Side(baseline, VerdictReader(policy, baseline.manifest.verdict))
        self._candidate = _Side(candidate, VerdictReader(policy, candidate.manifest.verdict))
        self._enforcing = len(policy.verdicts.allowing) if policy.verdicts else 1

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

    async def compare(self, exchange: Exchange) -> Pair:
        """Whether the baseline is asked again depends on its own verdict alone."""
        request, live = exchange.request, exchange.answer
        if live and not exchange.by_candidate:
            baseline = self._baseline.reader.rank(live)
            if baseline < self._enforcing:
                return Pair(baseline, await self._ask(self._candidate, request))
            return Pair(baseline, *await self._ask_both(request))
        if live:
            candidate = self._candidate.reader.rank(live)
            baseline = await self._ask(self._baseline, request)
        else:
            candidate, baseline = await self._ask_both(request)
        if baseline < self._enforcing:
            return Pair(baseline, candidate)
        return Pair(baseline, candidate, await self._ask(self._baseline, request))

    async def _ask_both(self, request: Request) -> tuple[int, int]:
        """At the same moment, so that an outage which they share strikes both."""
        return await asyncio.gather(
            self._ask(self._candidate, request), self._ask(self._baseline, request)
        )

    async def _ask(self, side: _Side, request: Request) -> int:
        try:
            answer = await ask(self._session, side.release, request, self.policy.timeout)
        except BadInput:
            return REJECTED  # As the gateway would have, had this release been chosen.
        return side.reader.rank(answer)
