"""Probes and metrics for the services that otherwise serve no HTTP."""

import asyncio
import socket

from aiohttp import web
from redis.exceptions import RedisError

from ..core.store import Store
from ..core.telemetry import metrics
from ..gateway.problems import problem

_PATIENCE = 2


async def answer_probes(listener: socket.socket, store: Store) -> None:
    async def alive(_: web.Request) -> web.Response:
        """Whatever has become of Redis, which a restart would not mend."""
        return web.json_response({"status": "ok"})

    async def ready(request: web.Request) -> web.Response:
        try:
            async with asyncio.timeout(_PATIENCE):
                await store.services.now()
        except (RedisError, TimeoutError):
            return problem(503, "Redis cannot be reached")
        return await alive(request)

    async def scrape(_: web.Request) -> web.Response:
        return await metrics.response()

    app = web.Application()
    for path, handler in (("/healthz", alive), ("/readyz", ready), ("/metrics", scrape)):
        app.router.add_get(path, handler)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        await asyncio.Future()
    finally:
        await runner.cleanup()
