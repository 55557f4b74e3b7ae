"""The shadow service: claims each batch of exchanges, and hands it to its rollout's lane."""

import asyncio
import logging
import secrets
import time
from functools import partial

import msgspec

from ..core.background import background
from ..core.bus import Bus
from ..core.bus.consumer import consume
from ..core.bus.outbox import Outbox
from ..core.bus.seal import Seal
from ..core.errors import BadInput, NotFound
from ..core.model.events import Exchanges, Observation
from ..core.model.evidence import skipped
from ..core.model.policy import Policy
from ..core.model.state import Rollout
from ..core.outage import Outage
from ..core.store import Store
from ..core.upstream import client
from . import metrics
from .allowance import Allowance
from .comparer import Comparer
from .emitter import Emitter
from .inspector import Inspector
from .lane import Lane
from .pulse import Pulse
from .sampler import Sampler
from .seat import Seat

log = logging.getLogger(__name__)

_decode = msgspec.msgpack.Decoder(Exchanges).decode
_DRAIN_SECONDS = 5
_POLL_SECONDS = 0.25


class Shadow:
    def __init__(
        self,
        store: Store,
        seal: Seal,
        session: client.Session,
        emitter: Emitter,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._store, self._seal, self._session = store, seal, session
        self._emitter, self._tasks = emitter, tasks
        self._pulse = Pulse()
        tasks.create_task(self._pulse.run())
        self._lanes: dict[str, Lane] = {}
        self._revisions: dict[str, int] = {}
        self._unusable: set[str] = set()
        self._refreshing = asyncio.Lock()
        self._outage = Outage("take up exchanges")

    async def handle(self, record: bytes) -> None:
        batch = _decode(self._seal.open(record))
        if batch.version != 1:
            raise BadInput(f"format version {batch.version} is newer than this lastgood")
        attempt = partial(self._store.ledger.claim, batch, secrets.token_hex(8))
        claim = await self._outage.outlast(attempt)
        if not claim.won:
            return
        metrics.EXCHANGES.labels(batch.service).inc(len(batch.exchanges))
        if claim.revision != self._revisions.get(batch.service):
            # The batch is ours now, and a second claim would say that it is someone else's.
            await self._outage.outlast(lambda: self._refresh(batch.service))
        lane = self._lanes.get(batch.service)
        if lane and lane.rollout == batch.rollout:
            await lane.add(batch.producer, batch.exchanges, claim.now)
            return
        cells = (skipped("cannot_grade" if batch.rollout in self._unusable else "rollout_ended"),)
        for late in batch.exchanges:
            seen = Observation(batch.producer, late.tick, late.step, late.by_candidate, (), cells)
            self._emitter.emit(batch.rollout, seen)

    async def follow_pushes(self) -> None:
        """Stops a backlog of calls to a release the moment it is killed, even if no batch comes."""
        outage = Outage("listen for changes")
        while True:
            with outage:
                async for _ in self._store.gateways.pushes():
                    for service in list(self._lanes):
                        await self._refresh(service)
            await asyncio.sleep(0.5)

    async def poll_rollouts(self) -> None:
        """For when a push is lost."""
        outage = Outage("follow rollouts")
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            for service in self._revisions:
                lane = self._lanes.get(service)
                metrics.BACKLOG.labels(service).set(lane.backlog if lane else 0)
                metrics.COMPARING.labels(service).set(lane.calling if lane else 0)
            with outage:
                for service in [name for name, it in self._lanes.items() if it.has_calls_to_stop]:
                    await self._refresh(service)

    async def drain(self) -> None:
        deadline = time.monotonic() + _DRAIN_SECONDS
        while any(lane.calling for lane in self._lanes.values()) and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        for lane in self._lanes.values():
            lane.close("shutdown")
        self._emitter.flush()

    async def _refresh(self, service: str) -> None:
        async with self._refreshing:
            try:
                state = await self._store.services.read(service)
                revision, rollout = state.revision, state.running
            except NotFound:
                revision, rollout = 0, None
            lane = self._lanes.get(service)
            if lane and not (rollout and rollout.id == lane.rollout):
                self._lanes.pop(service).close("rollout_ended")
            if rollout and service not in self._lanes:
                try:
                    self._lanes[service] = await self._open_lane(service, rollout)
                except BadInput as error:
                    log.error("cannot mirror %s: %s", service, error)
                    self._unusable.add(rollout.id)
            self._revisions[service] = revision

    async def _open_lane(self, service: str, rollout: Rollout) -> Lane:
        catalog = self._store.catalog
        policy = await catalog.document(Policy, rollout.policy)
        baseline = await catalog.release(service, rollout.baseline)
        candidate = await catalog.release(service, rollout.candidate)
        allowance = Allowance(self._store, policy, baseline, candidate)
        inspector = Inspector(
            policy,
            Comparer(self._session, policy, baseline, candidate, allowance),
            Sampler(self._store, self._seal, policy, rollout.id),
            [Seat(name, policy, self._store, self._session, self._tasks) for name in policy.judges],
            self._pulse,
            self._emitter,
            rollout.id,
        )
        return Lane(rollout.id, inspector, allowance, policy.concurrency, self._tasks)


async def run(store: Store, bus: Bus, seal: Seal) -> None:
    outbox = Outbox(bus, "observations")
    async with client.Session() as session, background(outbox.run()) as tasks:
        shadow = Shadow(store, seal, session, Emitter(outbox), tasks)
        tasks.create_task(shadow.follow_pushes())
        tasks.create_task(shadow.poll_rollouts())
        try:
            await consume(bus, "exchanges", shadow.handle, store, seal)
        finally:
            await shadow.drain()
            await outbox.drain()
