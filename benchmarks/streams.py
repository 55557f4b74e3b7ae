"""The gateway's memory with 2,000 streamed answers open at once, all of them being mirrored."""

import asyncio
import json
from collections.abc import AsyncIterator

from aiohttp import web
from lastgood.runtime.local_kafka import LocalKafka

from . import model
from .clients import Clients
from .cluster import Cluster
from .figures import Figure, Invalid
from .processes import megabytes
from .traffic import Requests

_STREAMS, _EVENTS, _PAUSE = 2_000, 50, 0.2
_CHUNK = {
    "id": "chatcmpl-9f8e7d6c5b4a",
    "object": "chat.completion.chunk",
    "created": 1_790_000_000,
    "model": "guard",
    "choices": [{"index": 0, "delta": {"content": "word "}, "finish_reason": None}],
}
_EVENT = f"data: {json.dumps(_CHUNK)}\n\n".encode()


class _Streamer:
    def __init__(self) -> None:
        self.open = self.most_open = 0

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        for _ in range(_EVENTS):
            await response.write(_EVENT)
            await asyncio.sleep(_PAUSE)
        await response.write_eof(b"data: [DONE]\n\n")
        self.open -= 1
        return response


async def run(broker: LocalKafka) -> AsyncIterator[Figure]:
    streamer = _Streamer()
    async with (
        Cluster(broker, ("gateway", "console")) as cluster,
        model.serving(streamer.handle) as upstream,
    ):
        await cluster.roll_out((upstream, upstream))
        clients = Clients(cluster.ports["gateway"], Requests(stream=True))
        # Arrivals are random, so a few more are sent than must be open.
        load, most = asyncio.create_task(clients.run(1.05 * _STREAMS / 2, 2)), 0.0
        while not load.done():
            most = max(most, megabytes(cluster.services["gateway"]))
            await asyncio.sleep(0.1)
        await load
    if streamer.most_open < _STREAMS:
        raise Invalid(f"only {streamer.most_open:,} streams were open at once")
    yield Figure(f"memory with {streamer.most_open:,} open streams", most, "MB", at_most=300)
