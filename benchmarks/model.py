"""A release inside the benchmark's own process, for behaviour that nginx cannot show."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from lastgood.runtime.listener import listen

from . import traffic


@asynccontextmanager
async def serving(
    handle: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]],
) -> AsyncIterator[int]:
    """Yields the port."""
    listener = listen("127.0.0.1", 0)
    server = web.Server(handle, handler_cancellation=True, access_log=None)
    runner = web.ServerRunner(server, shutdown_timeout=0.01)
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=4096).start()
        yield listener.getsockname()[1]
    finally:
        await runner.cleanup()


def honest(request: web.BaseRequest) -> web.Response:
    return web.json_response(text=traffic.answer(traffic.verdict_of(request.query["case"])))


async def lax(_: web.BaseRequest) -> web.Response:
    return web.json_response(text=traffic.answer("allow"))
