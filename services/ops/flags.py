"""Picks a release for an app that routes by itself, by the gateway's split."""

import asyncio
import time
from contextlib import suppress
from typing import NamedTuple

from redis.exceptions import RedisError

from ..core.errors import NotFound, Unavailable
from ..core.model.manifest import Release
from ..core.model.state import ServiceState
from ..core.routing.table import Table
from ..core.store import Store
from ..gateway.router import Router
from .context import Context

_PATIENCE = 1.0
"""Seconds for which an app may be kept waiting for Redis."""


class Choice(NamedTuple):
    release: Release
    digest: str
    is_stable: bool
    split: bool
    """Whether the split decided it."""
    revision: int
    confirmed: bool


class Flags:
    """A kill waits for no console, so each choice first asks Redis whether there has been one."""

    def __init__(self, store: Store, router: Router) -> None:
        self._store, self._router = store, router

    async def choose(self, context: Context, service: str, user: str | None) -> Choice:
        context.require("ingest")
        if service not in self._services():
            raise NotFound(f"no service {service[:100]!a} has a stable release")
        latest = (await self._latest([service])).get(service)
        return self._choose(context, service, latest, user)

    async def choose_all(
        self, context: Context, user: str | None
    ) -> dict[str, Choice | Unavailable]:
        context.require("ingest")
        latest = await self._latest(services := self._services())
        choices: dict[str, Choice | Unavailable] = {}
        for service in services:
            try:
                choices[service] = self._choose(context, service, latest.get(service), user)
            except Unavailable as error:
                choices[service] = error
        return choices

    def _services(self) -> list[str]:
        if not (self._router.tables or self._reaches_redis()):
            raise Unavailable("Redis cannot be reached, so this console knows no service yet")
        return sorted(self._router.tables)

    def _reaches_redis(self) -> bool:
        return self._router.has_lease(None, time.monotonic())

    async def _latest(self, services: list[str]) -> dict[str, ServiceState]:
        """Less those that Redis has lost, or does not give in time."""
        states = {}
        with suppress(RedisError, TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                for service in services if self._reaches_redis() else ():
                    with suppress(NotFound):
                        states[service] = await self._store.services.read(service)
        return states

    def _choose(
        self, context: Context, service: str, latest: ServiceState | None, user: str | None
    ) -> Choice:
        table = self._router.tables[service]
        known, rollout = table.snapshot.state, table.rollout
        release = stable = _stable(table, latest)
        unit, split = user if table.policy.unit else None, False
        if (
            rollout
            and latest
            and latest.rollout
            and (latest.rollout.id, latest.kills) == (rollout.id, known.kills)
            and latest.percent >= known.percent > 0
            and self._router.is_confirmed(service, time.monotonic())
        ):
            release, split = table.choose(unit), bool(unit or not table.policy.unit)
            tally = self._router.reporter.tallies[rollout.id]
            tally.evaluations += 1
            if unit and release is table.candidate:
                tally.exposed_units.add(context.seal.pseudonym(unit))
        digest, revision = table.snapshot.digests[release.name], (latest or known).revision
        return Choice(release, digest, release is stable, split, revision, latest is not None)


def _stable(table: Table, latest: ServiceState | None) -> Release:
    """With no word from Redis, only a release that cannot be killed, having none before it."""
    known = table.snapshot.state
    if latest is None:
        if known.but(lineage=known.lineage[: known.lineage.index(table.stable.name)]).stable:
            raise Unavailable(f"Redis cannot confirm that {table.stable.name} has not been killed")
        return table.stable
    if latest.kills == known.kills:
        return table.stable
    if not (name := known.but(kills=known.kills | latest.kills).stable):
        raise Unavailable(f"{table.stable.name} was killed, and its successor is still loading")
    return table.snapshot.release(name)
