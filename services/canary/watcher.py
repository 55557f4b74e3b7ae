"""Reads the monitors of every rollout that exposes users, apart from the loop that judges."""

import asyncio
import logging

import aiohttp

from ..core.errors import LastgoodError, Unavailable
from ..core.model.monitors import Monitor
from ..core.model.policy import Policy
from ..core.model.state import ServiceState
from ..core.outage import Outage
from ..core.store import Store
from ..core.store.readings import Readings
from ..core.upstream import promql
from .monitors import no_reading, reading_of

log = logging.getLogger(__name__)

_INTERVAL = 0.25


class Watcher:
    """Any number may run: they take turns, and all judge by the reading that was stored."""

    def __init__(self, store: Store) -> None:
        self._store, self._readings = store, Readings(store.redis)
        self._monitors: dict[str, tuple[str, dict[str, Monitor]]] = {}
        self._under_way: set[tuple[str, str]] = set()
        self._outage = Outage("store a monitor's reading")

    async def run(self) -> None:
        outage = Outage("look for monitors")
        # With no limit on connections, a server that hangs delays no other's monitors.
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
        )
        async with session, asyncio.TaskGroup() as tasks:
            while True:
                with outage:
                    for service in await self._store.services.names():
                        for due in await self._due(service):
                            tasks.create_task(self._read(session, *due))
                await asyncio.sleep(_INTERVAL)

    async def _due(self, service: str) -> list[tuple[ServiceState, str, Monitor]]:
        try:
            state = await self._store.services.read(service)
            if not ((rollout := state.running) and state.percent):
                return []
            if self._monitors.get(service, ("",))[0] != rollout.policy:
                policy = await self._store.catalog.document(Policy, rollout.policy)
                self._monitors[service] = rollout.policy, policy.monitors
        except (LastgoodError, ValueError):  # The controller logs a service that cannot be read.
            return []
        return [
            (state, name, monitor)
            for name, monitor in self._monitors[service][1].items()
            if (service, name) not in self._under_way
            and await self._readings.claim(rollout.id, name, monitor.every)
        ]

    async def _read(
        self, session: aiohttp.ClientSession, state: ServiceState, name: str, monitor: Monitor
    ) -> None:
        service, rollout = state.service, state.rollout
        assert rollout
        query = monitor.query_for(
            service=service, release=rollout.candidate, baseline=rollout.baseline
        )
        self._under_way.add((service, name))
        with self._outage:
            previous = await self._readings.latest(rollout.id, name)
            at = (await self._store.services.now()).timestamp()
            try:
                reading = reading_of(monitor, await promql.values(session, monitor, query), at)
            except Unavailable as error:
                reading = no_reading(str(error), at)
            if reading.problem and not (previous and previous.problem):
                log.warning("%s: monitor %s has no reading: %s", service, name, reading.problem)
            await self._readings.record(state, name, reading.after(previous, monitor), previous)
        self._under_way.discard((service, name))
