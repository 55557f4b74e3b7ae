"""A liveness probe for the services that otherwise serve no HTTP."""

import asyncio
import socket

from aiohttp import web


async def answer_probes(listener: socket.socket) -> None:
    async def alive(_: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    app = web.Application()
    app.router.add_get("/healthz", alive)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        await asyncio.Future()
    finally:
        await runner.cleanup()
