"""The least that a proxy on aiohttp can do, tuned as the gateway is. Arguments: PORT UPSTREAM."""

import asyncio
import gc
import sys

import aiohttp
import uvloop
from aiohttp import hdrs, web
from yarl import URL


async def serve(port: int, upstream: str) -> None:
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        timeout=aiohttp.ClientTimeout(),
    )

    async def handle(request: web.BaseRequest) -> web.Response:
        headers = request.headers.copy()
        del headers[hdrs.HOST]
        url, body = URL(upstream + request.raw_path, encoded=True), await request.read()
        async with session.request(request.method, url, headers=headers, data=body) as answer:
            content = await answer.read()
        return web.Response(status=answer.status, headers=answer.headers, body=content)

    runner = web.ServerRunner(web.Server(handle, handler_cancellation=True, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    await asyncio.Future()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1]), sys.argv[2]))
