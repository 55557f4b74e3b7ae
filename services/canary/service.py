"""The canary service: counts what shadow observed, and judges the counts."""

import asyncio
from functools import partial

from ..core.bus import Bus
from ..core.bus.consumer import consume
from ..core.bus.seal import Seal
from ..core.store import Store
from .controller import Controller
from .counter import count
from .watcher import Watcher


async def run(store: Store, bus: Bus, seal: Seal) -> None:
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(consume(bus, "observations", partial(count, store), store, seal))
        tasks.create_task(Controller(store).run())
        tasks.create_task(Watcher(store).run())
