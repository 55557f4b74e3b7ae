"""Clients that arrive at random at a given rate, however slowly they are answered."""

import asyncio
import random
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import NamedTuple, cast

import httptools

from .figures import Invalid
from .traffic import Requests

_PATIENCE = 30


class Reply(NamedTuple):
    sent: float
    answered: float
    release: str
    tag: str | None


class _Connection(asyncio.Protocol):
    """A bare protocol, since a client library would cost as much as the gateway under test."""

    def __init__(self, done: Callable[["_Connection", Reply | str], None]) -> None:
        self._done, self._parser = done, httptools.HttpResponseParser(self)
        self._sent: float | None = None
        self._release = ""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def send(self, request: bytes, tag: str | None, at: float) -> None:
        self._sent, self._tag = at, tag
        self.transport.write(request)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_header(self, name: bytes, value: bytes) -> None:
        if name == b"X-Lastgood-Release":
            self._release = value.decode()

    def on_message_complete(self) -> None:
        assert self._sent
        reply = Reply(self._sent, time.monotonic(), self._release, self._tag)
        self._sent, status = None, self._parser.get_status_code()
        self._done(self, reply if status == 200 else f"status {status}")

    def connection_lost(self, _: Exception | None) -> None:
        if self._sent:
            self._done(self, "connection lost")


class Clients:
    def __init__(
        self,
        port: int,
        requests: Requests,
        tagger: Callable[[], str | None] = lambda: None,
        seed: int = 0,
    ) -> None:
        """A request for which `tagger` gives a tag carries it in the header X-Tag."""
        self.waiting = 0
        self._port, self._requests, self._tagger = port, requests, tagger
        self._idle: deque[_Connection] = deque()
        self._replies: list[Reply] = []
        self._failures = Counter[str]()
        self._arrivals = random.Random(seed)

    async def run(self, rate: float, seconds: float) -> list[Reply]:
        """Returns once all are answered. Any answer but a 200 makes the run invalid."""
        self._replies = []
        due = time.monotonic()
        self._end = due + seconds
        async with asyncio.TaskGroup() as connecting:
            while (due := due + self._arrivals.expovariate(rate)) < self._end:
                if (early := due - time.monotonic()) > 0:
                    await asyncio.sleep(max(early, 0.001))
                self.waiting += 1
                tag = self._tagger()
                request = self._requests.draw(f"X-Tag: {tag}\r\n" if tag else "")
                while self._idle and self._idle[-1].transport.is_closing():
                    self._idle.pop()
                if self._idle:
                    self._idle.pop().send(request, tag, time.monotonic())
                else:
                    connecting.create_task(self._connect(request, tag, time.monotonic()))
        while self.waiting and time.monotonic() < self._end + _PATIENCE:
            await asyncio.sleep(0.005)
        while self._idle:
            self._idle.pop().transport.close()
        if self._failures or self.waiting:
            raise Invalid(f"requests failed: {dict(self._failures, hung=self.waiting)}")
        return self._replies

    def stop(self) -> None:
        """End the run early."""
        self._end = time.monotonic()

    async def _connect(self, request: bytes, tag: str | None, at: float) -> None:
        try:
            _, connection = await asyncio.get_running_loop().create_connection(
                lambda: _Connection(self._done), "127.0.0.1", self._port
            )
        except OSError as error:
            self.waiting -= 1
            self._failures[type(error).__name__] += 1
        else:
            connection.send(request, tag, at)

    def _done(self, connection: _Connection, reply: Reply | str) -> None:
        """A string says how the request failed."""
        self.waiting -= 1
        if isinstance(reply, Reply):
            self._replies.append(reply)
            self._idle.append(connection)
        else:
            self._failures[reply] += 1
            connection.transport.close()
