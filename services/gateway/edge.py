"""What any door for traffic needs: current routing, and a way to the bus that never waits."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from ..core.background import background
from ..core.bus import Bus, boot_id
from ..core.bus.outbox import Outbox
from ..core.bus.seal import Seal
from ..core.outage import Outage
from ..core.store import Store
from . import metrics
from .disk import DiskCopy
from .mirror import Mirror
from .router import Router


class Edge(NamedTuple):
    router: Router
    mirror: Mirror


@asynccontextmanager
async def edge(
    store: Store, bus: Bus, seal: Seal, disk: DiskCopy | None = None, only: str | None = None
) -> AsyncIterator[Edge]:
    name = boot_id()
    outbox, router = Outbox(bus, "exchanges"), Router(name, store, disk, only)
    mirror = Mirror(name, outbox, seal, router.reporter)
    # The disk may predate a kill, so ask Redis first; but production does not wait for it.
    with suppress(TimeoutError):
        async with asyncio.timeout(0.5):
            await router.poll()
    try:
        async with background(
            outbox.run(), router.run(), router.listen(), router.heed_warnings()
        ) as tasks:
            tasks.create_task(metrics.follow(router, routes=disk is not None))
            try:
                yield Edge(router, mirror)
            finally:
                mirror.flush()
                await outbox.drain()
    finally:
        with Outage("sign off"):
            await router.reporter.report()
            await store.gateways.leave(name)
