"""The client for releases, against servers that do what real ones do."""

import asyncio
import ssl
from contextlib import asynccontextmanager

import aiohttp
import pytest
from lastgood.core.upstream import client
from lastgood.core.upstream.client import Session
from multidict import CIMultiDict

from ..support.certificates import certificate
from ..support.waiting import until

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


@pytest.fixture(autouse=True)
def connections_outlast_a_stall(monkeypatch):
    monkeypatch.setattr(client, "_KEEP_ALIVE", 600)


@asynccontextmanager
async def server(*answers, context=None):
    """Gives these answers in turn, and hangs up after one that says so. Yields its connections."""
    pending, connections = list(answers), []

    async def serve(reader, writer):
        connections.append(writer)
        while pending and await reader.read(10_000):
            writer.write(answer := pending.pop(0))
            if b"Connection: close" in answer:
                break
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context) as listening:
        scheme, port = "https" if context else "http", listening.sockets[0].getsockname()[1]
        yield f"{scheme}://127.0.0.1:{port}/", connections
        for writer in connections:
            writer.transport.abort()


async def call(session, url, method="GET", total=None):
    timeout = aiohttp.ClientTimeout(total)
    async with session.request(method, url, CIMultiDict(), b"", timeout) as answer:
        return answer.status, await answer.content.read()


async def test_one_connection_carries_every_kind_of_answer_until_the_server_closes_it():
    exchanges = [
        ("HEAD", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", (200, b"")),
        ("POST", b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK, (200, b"ok")),
        ("DELETE", b"HTTP/1.1 204 No Content\r\n\r\n", (204, b"")),
        ("GET", b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nto the end", (200, b"to the end")),
        ("GET", OK, (200, b"ok")),
    ]
    async with server(*(e[1] for e in exchanges)) as (url, connections), Session() as session:
        assert [await call(session, url, e[0]) for e in exchanges] == [e[2] for e in exchanges]

    assert len(connections) == 2


async def test_an_answer_left_unread_never_reaches_the_next_caller():
    half = b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nsome"
    async with server(half, OK) as (url, connections), Session() as session:
        async with session.request("GET", url, CIMultiDict(), b"", aiohttp.ClientTimeout()):
            pass

        assert (await call(session, url), len(connections)) == ((200, b"ok"), 2)


async def test_an_idle_connection_is_closed(monkeypatch):
    monkeypatch.setattr(client, "_KEEP_ALIVE", 0.01)
    async with server(OK, OK) as (url, connections), Session() as session:
        await call(session, url)

        await until(connections[0].is_closing)


async def test_what_is_not_http_is_a_client_error():
    async with server(b"SSH-2.0\r\n\r\n") as (url, _), Session() as session:
        with pytest.raises(aiohttp.ClientError):
            await call(session, url)


async def test_tls_is_verified(tmp_path, monkeypatch):
    cert, key = certificate(tmp_path)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(cert, key)
    async with server(OK, OK, context=context) as (url, connections), Session() as session:
        with pytest.raises(aiohttp.ClientConnectorCertificateError):
            await call(session, url)

        trusting = ssl.create_default_context(cafile=cert)
        monkeypatch.setattr(aiohttp.connector, "_SSL_CONTEXT_VERIFIED", trusting)
        assert [await call(session, url) for _ in range(2)] == [(200, b"ok")] * 2
        assert len(connections) == 1


@pytest.mark.parametrize("start", [b"", b"HTTP/1.1 200 OK\r\n\r\nthe first half"])
async def test_an_answer_that_hangs_ends_at_the_total_and_never_looks_whole(start):
    async with server(OK, start, OK) as (url, _), Session() as session:
        await call(session, url)  # With a connection open, the total cannot end before the request.
        with pytest.raises(TimeoutError):
            await call(session, url, total=0.5)

        assert await call(session, url) == (200, b"ok")
