"""A release for tests: a real HTTP server that remembers its calls."""

import inspect
import json
from dataclasses import dataclass

from aiohttp import web
from lastgood.runtime.listener import listen, url_of
from lastgood.runtime.local_kafka import free_ports


@dataclass
class Call:
    request: web.BaseRequest
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def headers(self):
        return self.request.headers

    @property
    def live(self):
        return not self.request.path.startswith("/shadow")


def honest(call):
    return "block" if call.json.get("hostile") else "allow"


def lax(call):
    return "allow"


class Upstream:
    """`behaviour` turns a call into a verdict, or into a whole response."""

    def __init__(self, behaviour=honest):
        self.behaviour = behaviour
        self.calls = []

    @property
    def live_calls(self):
        return [call for call in self.calls if call.live]

    @property
    def shadow_calls(self):
        return [call for call in self.calls if not call.live]

    async def __aenter__(self):
        [self._port] = free_ports(1)
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.stop()

    async def start(self):
        """After `stop`, on the port that it had, which no other test's server can have taken."""
        listener = listen("127.0.0.1", self._port)
        self.url = url_of(listener)
        server = web.Server(self._handle, handler_cancellation=True, auto_decompress=False)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.SockSite(self._runner, listener, backlog=4096).start()

    async def stop(self):
        if self._runner.server:
            await self._runner.cleanup()

    async def _handle(self, request):
        call = Call(request, await request.content.read())
        self.calls.append(call)
        answer = self.behaviour(call)
        if inspect.isawaitable(answer):
            answer = await answer
        return web.json_response({"verdict": answer}) if isinstance(answer, str) else answer
