"""The gateway service: the proxy, and the tasks that keep it informed and report for it."""

import asyncio
import socket
from contextlib import closing, suppress
from pathlib import Path

from aiohttp import web

from ..core.background import background
from ..core.bus import Bus, boot_id
from ..core.bus.outbox import Outbox
from ..core.bus.seal import Seal
from ..core.outage import Outage
from ..core.store import Store
from ..core.upstream import client
from .disk import DiskCopy
from .mirror import Mirror
from .proxy import Proxy
from .reporter import Reporter
from .router import Router

_DRAIN_SECONDS = 25
_KEEP_ALIVE = 650
"""Seconds. Longer than any common load balancer's, so that it is the one to close."""


async def run(
    store: Store, bus: Bus, seal: Seal, listener: socket.socket, folder: Path, only: str | None
) -> None:
    name = boot_id()
    outbox, reporter = Outbox(bus, "exchanges"), Reporter(name, store)
    mirror = Mirror(name, outbox, seal, reporter)
    with closing(DiskCopy(folder)) as disk:
        router = Router(name, store, disk, only)
        # The disk may predate a kill, so ask Redis first; but production does not wait for it.
        with suppress(TimeoutError):
            async with asyncio.timeout(0.5):
                await router.poll()
        try:
            async with (
                client.session() as session,
                background(outbox.run(), router.run(reporter.report), router.listen()),
            ):
                try:
                    await _serve(Proxy(router, mirror, session, only), listener)
                finally:
                    mirror.flush()
                    await outbox.drain()
        finally:
            with Outage("sign off"):
                await reporter.report()
                await store.gateways.leave(name)


async def _serve(proxy: Proxy, listener: socket.socket) -> None:
    server = web.Server(
        proxy.handle,
        handler_cancellation=True,
        access_log=None,
        auto_decompress=False,
        keepalive_timeout=_KEEP_ALIVE,
        max_line_size=64 << 10,
        max_field_size=64 << 10,
    )
    runner = web.ServerRunner(server, shutdown_timeout=_DRAIN_SECONDS)
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=4096).start()
        await asyncio.Future()
    finally:
        await runner.cleanup()
