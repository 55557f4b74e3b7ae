"""Runs one service in this process, until a signal stops it."""

import asyncio
import gc
import resource
import signal
import socket
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from functools import partial
from importlib import import_module
from typing import Any

import uvloop
from prometheus_client import Gauge
from redis.exceptions import RedisError

from ..core.background import background
from ..core.bus import Bus
from ..core.bus.streams import StreamBus
from ..core.store import Store, fitness
from ..core.telemetry import tracing
from .data_dir import DataDir
from .health import answer_probes
from .settings import Settings

_STARTED = Gauge(
    "lastgood_start_timestamp_seconds",
    "When the component's newest process started.",
    ("component",),
    multiprocess_mode="livemax",
)


def serve(service: str, listener: socket.socket | None, only: str | None = None) -> None:
    _STARTED.labels(service).set_to_current_time()
    with suppress(ValueError, OSError):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 1 << 16), most))
    with tracing.exporting(service):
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
    seal, routing = settings.seal(), DataDir().path / "routing"
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(Store.at(settings.required("redis_url")))
        if listener and service not in ("gateway", "console"):
            await stack.enter_async_context(background(answer_probes(listener, store)))
        # A gateway that has served before must serve again, whatever has become of Redis.
        if not (service == "gateway" and any(routing.glob("*.json"))):
            with suppress(RedisError):
                await fitness.check(store.redis)
        bus: Bus = StreamBus(store.redis)
        if settings.kafka:
            from ..core.bus.kafka.bus import KafkaBus

            bus = await stack.enter_async_context(KafkaBus(settings.kafka))
        # Each service imports only its own code, which keeps the others' out of its memory.
        run = partial(import_module(f"..{service}.service", __package__).run, store, bus, seal)
        if service == "gateway":
            run = partial(run, listener, routing, only)
        elif service == "console":
            run = partial(run, listener, settings.required("token"))
        # Requests make few cycles, and the default thresholds would stop them to look for more.
        gc.freeze()
        gc.set_threshold(50_000, 20, 100)
        await run()
