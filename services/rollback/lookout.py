"""Keeps probing each service's previous release, so that its loss is known before a kill."""

import asyncio
from collections import Counter
from datetime import datetime

from ..core.errors import NotFound
from ..core.model.audit import Decision
from ..core.model.state import ServiceState
from ..core.outage import Outage
from ..core.store import Store
from ..core.store.services import Amendment
from ..core.upstream.reach import why_unreachable

INTERVAL = 10.0
_IN_A_ROW = 3
"""Probes that must agree, so that a restart of the release pages nobody."""


class Lookout:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._surprises: Counter[tuple[str, str]] = Counter()

    async def run(self) -> None:
        outage = Outage("probe previous releases")
        while True:
            await asyncio.sleep(INTERVAL)
            with outage:
                await asyncio.gather(*map(self.probe, await self._store.services.names()))

    async def probe(self, service: str) -> None:
        try:
            state = await self._store.services.read(service)
            if not (previous := state.previous):
                return
            release = await self._store.catalog.release(service, previous)
        except NotFound:  # Redis is being restored.
            return
        why = await why_unreachable(release.manifest.upstream)
        if bool(why) == (state.unreachable == previous):
            del self._surprises[service, previous]
            return
        self._surprises[service, previous] += 1
        if self._surprises[service, previous] >= _IN_A_ROW:
            del self._surprises[service, previous]
            await self._record(service, previous, why)

    async def _record(self, service: str, previous: str, why: str | None) -> None:
        async def decide(state: ServiceState, _: datetime) -> Amendment | None:
            unreachable = previous if why else None
            if state.previous != previous or state.unreachable == unreachable:
                return None
            news = f"cannot be reached ({why})" if why else "can be reached again"
            return state.but(unreachable=unreachable), Decision(
                service=service,
                action="unreachable" if why else "reachable",
                actor="lastgood",
                release=previous,
                message=f"{previous}, which a kill of {state.stable} would restore, {news}",
            )

        await self._store.services.amend(service, decide)
