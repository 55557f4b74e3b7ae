"""The HTTP client for releases. It adds nothing to a request and remembers nothing of one.

aiohttp dials, parses and applies back-pressure. Its session is left out: redirects, cookies,
proxies and payload types, which a release's caller never wants, cost more than the call itself.
"""

import asyncio
import time
from collections import deque
from typing import Self

import aiohttp
from aiohttp import hdrs
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError
from aiohttp.http_writer import _serialize_headers
from msgspec import Struct
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

_KEEP_ALIVE = 1.5
"""Seconds. Under the 2 s of the hastiest common server, so we never reuse what it is closing."""
_SWEEP = 0.1
"""Seconds by which a call may outlast its `total`. One timer serves them all, for speed."""
_BODILESS = frozenset({"GET", "HEAD", "OPTIONS", "TRACE"})


class Response(Struct, frozen=True, gc=False):
    status: int
    headers: CIMultiDictProxy[str]
    content: aiohttp.StreamReader

    @property
    def ok(self) -> bool:
        return self.status < 400


class _Pool:
    """The idle connections to one origin, the most recently used last."""

    def __init__(self, connector: aiohttp.TCPConnector, origin: str) -> None:
        self._connector, self._url = connector, URL(origin, encoded=True)
        self.host = self._url.host_port_subcomponent or ""
        self._idle: deque[tuple[Connection, float]] = deque()

    def take(self) -> Connection | None:
        while self._idle:
            connection, expires = self._idle.pop()
            if time.monotonic() < expires and _is_reusable(connection):
                return connection
            connection.close()
        return None

    async def dial(self, seconds: float | None) -> Connection:
        request = aiohttp.ClientRequest("GET", self._url, loop=asyncio.get_running_loop())
        async with asyncio.timeout(seconds):
            return await self._connector.connect(request, [], aiohttp.ClientTimeout())

    def give_back(self, connection: Connection) -> None:
        self._idle.append((connection, time.monotonic() + _KEEP_ALIVE))

    def close_older(self, than: float) -> None:
        while self._idle and self._idle[0][1] < than:
            self._idle.popleft()[0].close()


def _is_reusable(connection: Connection) -> bool:
    protocol = connection.protocol
    return protocol is not None and protocol.is_connected() and not protocol.should_close


class _Call:
    __slots__ = ("_connection", "_deadlines", "_message", "_method", "_pool", "_source", "_timeout")
    _connection: Connection
    _source: ResponseHandler | aiohttp.StreamReader
    """What its caller is waiting on: the head of the answer, and then the body."""

    def __init__(
        self,
        pool: _Pool,
        method: str,
        message: tuple[bytes, bytes],
        timeout: aiohttp.ClientTimeout,
        deadlines: dict["_Call", float],
    ) -> None:
        self._pool, self._method, self._message = pool, method, message
        self._timeout, self._deadlines = timeout, deadlines

    async def __aenter__(self) -> Response:
        began, total = time.monotonic(), self._timeout.total
        self._connection = self._pool.take() or await self._pool.dial(
            self._timeout.connect or total
        )
        try:
            protocol = self._connection.protocol
            if protocol is None or protocol.transport is None or not protocol.is_connected():
                raise aiohttp.ServerDisconnectedError
            protocol.set_response_params(
                skip_payload=self._method == "HEAD",
                read_until_eof=True,
                auto_decompress=False,
                read_timeout=self._timeout.sock_read,
                max_field_size=64 << 10,
            )
            self._source = protocol
            if total:
                self._deadlines[self] = began + total
            protocol.transport.writelines(self._message)
            protocol.start_timeout()
            while True:
                head, content = await protocol.read()
                if head.code >= 200 or head.code == 101:
                    self._source = content
                    return Response(head.code, head.headers, content)
                protocol.start_timeout()
        except BaseException as error:
            self._deadlines.pop(self, None)
            self._abort()
            if isinstance(error, HttpProcessingError):
                raise aiohttp.ClientPayloadError("the answer is not HTTP") from None
            raise

    async def __aexit__(self, *_: object) -> None:
        self._deadlines.pop(self, None)
        transport = self._connection.transport
        # An answer can come before the whole request has gone.
        if transport and _is_reusable(self._connection) and not transport.get_write_buffer_size():
            self._pool.give_back(self._connection)
        else:
            self._abort()

    def time_out(self) -> None:
        self._source.set_exception(TimeoutError())

    def _abort(self) -> None:
        if transport := self._connection.transport:
            transport.abort()
        self._connection.close()


class Session:
    async def __aenter__(self) -> Self:
        self._connector = aiohttp.TCPConnector(limit=0)
        self._pools: dict[str, _Pool] = {}
        self._deadlines: dict[_Call, float] = {}
        self._sweep()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._sweeper.cancel()
        for pool in self._pools.values():
            pool.close_older(than=float("inf"))
        await self._connector.close()

    def request(
        self,
        method: str,
        url: str,
        headers: CIMultiDict[str],
        body: bytes,
        timeout: aiohttp.ClientTimeout,
    ) -> _Call:
        """`url` is encoded and has a path. Of `timeout`, all but `sock_connect` apply."""
        path_at = url.index("/", len("https://"))
        if not (pool := self._pools.get(origin := url[:path_at])):
            pool = self._pools[origin] = _Pool(self._connector, origin)
        headers[hdrs.HOST] = pool.host
        if body or method not in _BODILESS:
            headers[hdrs.CONTENT_LENGTH] = str(len(body))
        head = _serialize_headers(f"{method} {url[path_at:]} HTTP/1.1", headers)
        return _Call(pool, method, (head, body), timeout, self._deadlines)

    def _sweep(self) -> None:
        now = time.monotonic()
        for pool in self._pools.values():
            pool.close_older(than=now)
        for call in [call for call, deadline in self._deadlines.items() if deadline < now]:
            call.time_out()
        self._sweeper = asyncio.get_running_loop().call_later(_SWEEP, self._sweep)
