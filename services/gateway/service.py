"""The gateway service: the proxy, and the tasks that keep it informed and report for it."""

import asyncio
import socket
from contextlib import closing
from pathlib import Path

from aiohttp import web

from ..core.bus import Bus
from ..core.bus.seal import Seal
from ..core.store import Store
from ..core.upstream import client
from .disk import DiskCopy
from .edge import edge
from .proxy import Proxy

_DRAIN_SECONDS = 25
_KEEP_ALIVE = 650
"""Seconds. Longer than any common load balancer's, so that it is the one to close."""


async def run(
    store: Store, bus: Bus, seal: Seal, listener: socket.socket, folder: Path, only: str | None
) -> None:
    with listener, closing(DiskCopy(folder)) as disk:
        async with edge(store, bus, seal, disk, only) as door, client.Session() as http:
            await _serve(Proxy(door, http, only), listener)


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
