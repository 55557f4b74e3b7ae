"""Runs one service in this process, until a signal stops it."""

import asyncio
import gc
import logging
import resource
import signal
import socket
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import uvloop

from ..core.bus.streams import StreamBus
from ..core.store import Store
from .data_dir import DataDir
from .settings import Settings


def serve(service: str, listener: socket.socket | None, only: str | None = None) -> None:
    logging.basicConfig(
        level=logging.INFO, format=f"%(asctime)s {service} %(message)s", datefmt="%H:%M:%S"
    )
    with suppress(ValueError, OSError):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 1 << 16), most))
    uvloop.run(until_signalled(_run(service, Settings.read(), listener, only)))


async def until_signalled(work: Coroutine[Any, Any, None]) -> None:
    """Cancel the work on the first SIGINT or SIGTERM, and let it finish its clean-up."""
    task = asyncio.create_task(work)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(
            number, lambda: task.cancelling() or task.cancel()
        )
    with suppress(asyncio.CancelledError):
        await task


async def _run(
    service: str, settings: Settings, listener: socket.socket | None, only: str | None
) -> None:
    """Each service imports only its own code, which keeps the others' out of its memory."""
    async with Store.at(settings.required("redis_url")) as store:
        bus = StreamBus(store.redis)
        if service == "gateway":
            from ..gateway import service as gateway

            assert listener
            folder = DataDir().path / "routing"
            work = gateway.run(store, bus, settings.seal(), listener, folder, only)
        elif service == "shadow":
            from ..shadow import service as shadow

            work = shadow.run(store, bus, settings.seal())
        elif service == "canary":
            from ..canary import service as canary

            work = canary.run(store, bus, settings.seal())
        elif service == "rollback":
            from ..rollback import service as rollback

            work = rollback.run(store, settings.seal())
        else:
            from ..console import service as console

            assert listener
            work = console.run(store, settings.required("token"), listener)
        # Requests make few cycles, and the default thresholds would stop them to look for more.
        gc.freeze()
        gc.set_threshold(50_000, 20, 100)
        await work
