"""Keeps the gateway's routing current, and knows when it can no longer be trusted."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from math import inf

from pydantic import ValidationError

from ..core.errors import LastgoodError, NotFound
from ..core.model.audit import Decision
from ..core.model.events import TICK, tick_of
from ..core.model.manifest import Release
from ..core.model.policy import Policy
from ..core.model.snapshot import Snapshot
from ..core.model.state import ServiceState
from ..core.outage import Outage
from ..core.routing.table import Table
from ..core.store import Store
from ..core.store.catalog import Document
from ..core.store.gateways import LEASE, Applied, Heartbeat, Watch
from ..core.store.services import decode_state
from ..core.words import duration
from ..rollback.restore import restore
from ..rollback.switch import KillSwitch
from .disk import DiskCopy
from .reporter import Reporter
from .traffic import Traffic

log = logging.getLogger(__name__)

_IDLE_INTERVAL = 1.0
_WARNING_HOLDS = 0.5
"""Seconds. A poll between a warning and its kill must not bring the candidate back."""


class Router:
    def __init__(self, gateway: str, store: Store, disk: DiskCopy | None, only: str | None) -> None:
        """Without a disk it is no gateway: it follows routing, and routes nobody."""
        self.id, self.traffic, self.reporter = gateway, Traffic(), Reporter(gateway, store)
        self.tables = {
            snapshot.state.service: Table(snapshot)
            for snapshot in (disk.load() if disk else ())
            if only in (None, snapshot.state.service)
        }
        self._store, self._disk, self._only = store, disk, only
        self._replaces = disk.succeed(gateway) if disk else None
        self._switch = KillSwitch(store)
        self._switched: dict[str, datetime] = {}
        self._confirmed: dict[str | None, float] = {}
        """When the last poll that confirmed each routing was sent."""
        self._withdrawn: dict[str, float] = {}
        self._clock_offset = time.time() - time.monotonic()
        self._through = 0
        self._pushed = asyncio.Event()
        self._outage = Outage("confirm routing")

    def is_confirmed(self, service: str, monotonic: float) -> bool:
        """Whether a candidate may be served: the lease holds, and nothing is known against it."""
        withdrawn = self._withdrawn.get(service, -inf) >= self._confirmed.get(service, -inf)
        return not withdrawn and self.has_lease(service, monotonic)

    def has_lease(self, service: str | None, monotonic: float) -> bool:
        """With None, for the list of services."""
        return monotonic < self._confirmed.get(service, -inf) + LEASE

    def tick(self, monotonic: float) -> int:
        return tick_of(self.redis_time(monotonic))

    def redis_time(self, monotonic: float) -> float:
        return monotonic + self._clock_offset

    async def run(self) -> None:
        """Poll for ever. Counts are stored first, so that each poll vouches for them."""
        reporting = Outage("report counts")
        due = 0.0
        while True:
            if time.monotonic() >= due:
                through = self.tick(time.monotonic()) - 1
                with reporting:
                    await self.reporter.report()
                    self._through = through
                due = time.monotonic() + _IDLE_INTERVAL
            if any(table.rollout for table in self.tables.values()):
                # Just after the next tick ends, so that its evidence can settle soonest.
                now = time.monotonic()
                due = min(due, now + TICK - self.redis_time(now) % TICK + 0.005)
            self._pushed.clear()
            await self.poll()
            with suppress(TimeoutError):
                async with asyncio.timeout(due - time.monotonic()):
                    await self._pushed.wait()

    async def listen(self) -> None:
        outage = Outage("listen for changes")
        while True:
            with outage:
                async for withdrawn in self._store.gateways.pushes():
                    if withdrawn in self.tables:
                        # Serving only the stable release is always safe, so this needs no poll.
                        self._withdrawn[withdrawn] = time.monotonic()
                    self._pushed.set()
            await asyncio.sleep(0.5)

    async def heed_warnings(self) -> None:
        """Should no kill follow, a later poll brings the candidate back."""
        outage = Outage("listen for kills")
        while True:
            with outage:
                async for service, release in self._store.gateways.warnings():
                    rollout = self.tables[service].rollout if service in self.tables else None
                    if rollout and release in ("", rollout.candidate):
                        self._withdrawn[service] = time.monotonic() + _WARNING_HOLDS
            await asyncio.sleep(0.5)

    async def poll(self) -> None:
        with self._outage:
            applied = {
                name: Applied(
                    revision=table.snapshot.state.revision,
                    at=self._switched.get(name),
                    rate=self.traffic.rate(name),
                )
                for name, table in self.tables.items()
            }
            heartbeat = Heartbeat(
                through=self._through,
                services=applied,
                routes=bool(self._disk),
                replaces=self._replaces,
            )
            sent = time.monotonic()
            now, news = await self._store.gateways.poll(
                self.id, heartbeat, self._watches(), self._only
            )
            self._clock_offset = now - time.monotonic()
            self._confirmed |= {name: sent for name in applied if name not in news}
            for service, fields in news.items():
                try:
                    await self._follow(service, decode_state(fields) if fields else None, sent)
                except (LastgoodError, ValidationError) as error:  # A later version wrote it, say.
                    self._withdrawn[service] = sent
                    log.error("keeping %s on the stable release that it had: %s", service, error)
            self._confirmed[None] = sent

    async def _follow(self, service: str, offered: ServiceState | None, sent: float) -> None:
        if self.is_confirmed(service, sent) and not self._only_adds_users(service, offered):
            self._withdrawn[service] = self._confirmed[service]
        if await self._take(service, offered):
            self._confirmed[service] = sent
            if service in self._withdrawn and not self.tables[service].rollout:
                # The rollout is over, so its warning must not hold up the next.
                self._withdrawn[service] = min(self._withdrawn[service], time.monotonic())
        self._pushed.set()  # Poll again, to acknowledge it.

    def _only_adds_users(self, service: str, offered: ServiceState | None) -> bool:
        """If so, the old routing can serve while the new one loads, and no user changes sides."""
        known = self.tables[service].snapshot.state if service in self.tables else None
        return bool(
            known and offered and offered.percent >= known.percent and offered.kills == known.kills
        )

    async def _take(self, service: str, offered: ServiceState | None) -> bool:
        """Follow Redis, unless it has forgotten something; then remind it and return False."""
        table = self.tables.get(service)
        known = table.snapshot if table else None
        if known and (offered is None or offered.revision < known.state.revision):
            await self._restore(known)
            return False
        assert offered
        if known and (forgotten := offered.forgotten(known.state.kills)):
            await self._switch.remind(service, forgotten)
            return False
        snapshot = await self._complete(offered, known)
        self.tables[service] = Table(snapshot)
        self._switched[service] = self._now()
        if self._disk:
            self._disk.save(snapshot)
        return True

    async def _complete(self, state: ServiceState, known: Snapshot | None) -> Snapshot:
        async def fetch(kind: type[Document], digest: str, held: dict[str, Document]) -> Document:
            return held.get(digest) or await self._store.catalog.document(kind, digest)

        names, policies = {*state.lineage}, {state.policy}
        if state.rollout:
            names.add(state.rollout.candidate)
            policies.add(state.rollout.policy)
        digests = await self._store.catalog.digests(state.service)
        if lost := names - digests.keys():
            raise NotFound(f"Redis holds no release {min(lost)}; apply it again")
        held_releases, held_policies = (known.releases, known.policies) if known else ({}, {})
        return Snapshot(
            state=state,
            digests={name: digests[name] for name in names},
            releases={digests[n]: await fetch(Release, digests[n], held_releases) for n in names},
            policies={digest: await fetch(Policy, digest, held_policies) for digest in policies},
        )

    async def _restore(self, snapshot: Snapshot) -> None:
        await restore(
            self._store, snapshot, self._now(), "lastgood", f"the copy on gateway {self.id}"
        )
        log.warning("%s: Redis had lost data, and is restored", snapshot.state.service)

    def _watches(self) -> Iterator[Watch]:
        for service, table in self.tables.items():
            rollout, hold = table.rollout, table.snapshot.state.hold
            if rollout and not (hold and hold.ends_exposure):
                why = (
                    f"requests flowed for {duration(table.policy.blind_after)} with no evidence "
                    "counted; check shadow, canary and the budget, then resume the rollout"
                )
                decision = Decision(
                    service=service,
                    action="hold",
                    actor="lastgood",
                    release=rollout.candidate,
                    rollout=rollout.id,
                    hold="blind",
                    message=f"{rollout.candidate} held at 0% of users: {why}",
                )
                yield Watch(rollout, table.policy.blind_after, why, decision)

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self.redis_time(time.monotonic()), UTC)
