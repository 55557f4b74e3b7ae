"""What goes through the gateway comes out as it went in."""

import asyncio
import gzip
import json
import random
import time
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from lastgood.gateway import relay
from multidict import CIMultiDict
from yarl import URL

from ..support.documents import canary
from ..support.waiting import until

USER = {"X-User-Id": "a"}


@pytest.fixture
async def live(system):
    """Starts a candidate at 100%, and gives it and the URL of its route."""

    async def start(behaviour, **manifest):
        await system.service(lambda _: "allow", stages=canary(100))
        candidate = await system.roll_out("v2", behaviour, **manifest)
        return candidate, f"{system.urls['gateway']}/guard/v1/check"

    return start


async def test_paths_queries_repeated_headers_and_binary_bodies_survive(system):
    blob, target = random.Random(1).randbytes(300_000), "/a%2Fb/%ED%95%9C//c;d?x=1&x=2&y=%20+%26&z"
    answer = CIMultiDict(
        [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("Keep-Alive", "timeout=1")]
    )
    stable = await system.service(
        lambda call: web.Response(status=418, body=call.body, headers=answer)
    )

    async def chunks():
        yield blob[:1_000]
        yield blob[1_000:]

    headers = [
        ("X-Tag", "1"),
        ("X-Tag", "2"),
        ("Connection", "X-Hop"),
        ("X-Hop", "1"),
        ("TE", "trailers"),
    ]
    url = URL(f"{system.urls['gateway']}/guard{target}", encoded=True)
    async with system.http.put(url, data=chunks(), headers=headers, expect100=True) as response:
        assert (response.status, await response.read()) == (418, blob)

    [call] = stable.calls
    assert (call.request.raw_path, call.headers.getall("X-Tag")) == (target, ["1", "2"])
    assert not {"X-Hop", "TE", "Expect", "Cookie"} & set(call.headers)
    assert response.headers.getall("Set-Cookie") == ["a=1", "b=2"]
    assert "Keep-Alive" not in response.headers


async def test_gzip_passes_both_ways_and_is_still_graded(system, live):
    packed = gzip.compress(b'{"verdict": "allow"}')
    candidate, url = await live(
        lambda _: web.Response(body=packed, headers={"Content-Encoding": "gzip"})
    )
    sent, headers = gzip.compress(b"{}"), USER | {"Content-Encoding": "gzip"}

    async with system.http.post(url, data=sent, headers=headers, auto_decompress=False) as response:
        assert await response.read() == packed

    assert candidate.calls[0].body == sent
    assert (await system.counted(1)).coverage.compared == 1


def streaming(go_on, then=None):
    async def behaviour(call):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(call.request)
        await response.write(b"data: 1\n\n")
        await go_on.wait()
        await response.write(b"data: 2\n\n")
        if then:
            then(call)
        return response

    return behaviour


async def test_events_pass_as_they_arrive_and_shutdown_lets_a_stream_finish(system, live):
    go_on = asyncio.Event()
    _, url = await live(streaming(go_on))

    async with system.http.post(url, json={}, headers=USER) as response:
        assert await response.content.readuntil(b"\n\n") == b"data: 1\n\n"
        stopping = asyncio.create_task(system.stop("gateway"))
        await asyncio.wait([stopping], timeout=0.3)
        assert not stopping.done()
        go_on.set()
        assert await response.read() == b"data: 2\n\n"
    await stopping


async def test_a_stream_cut_upstream_is_cut_for_the_client(system, live):
    go_on = asyncio.Event()
    _, url = await live(streaming(go_on, then=lambda call: call.request.transport.abort()))

    async with system.http.post(url, json={}, headers=USER) as response:
        go_on.set()
        with pytest.raises(aiohttp.ClientPayloadError):
            await response.read()

    assert (await system.counted(1)).coverage.failed == 1


@pytest.mark.parametrize("mid_stream", [False, True])
async def test_a_client_that_leaves_cancels_the_call_and_is_not_the_releases_error(
    system, live, mid_stream, monkeypatch
):
    monkeypatch.setattr(relay, "_LONG_WAIT", 600)
    never = asyncio.Event()
    candidate, url = await live(streaming(never) if mid_stream else lambda _: never.wait())
    request = asyncio.create_task(system.http.post(url, json={}, headers=USER).__aenter__())
    [call] = await until(lambda: candidate.calls)

    if mid_stream:
        (await request).close()
    request.cancel()

    await until(lambda: call.request.transport is None)
    coverage = (await system.counted(1)).coverage
    assert (coverage.failed, coverage.skipped) == (0, {"client_left": 1})


async def test_a_client_that_gives_up_on_a_hung_candidate_counts_against_it(
    system, live, monkeypatch
):
    candidate, url = await live(lambda _: asyncio.Future())
    request = asyncio.create_task(system.http.post(url, json={}, headers=USER).__aenter__())
    await until(lambda: candidate.calls)

    monkeypatch.setattr(relay, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 20))
    request.cancel()

    assert (await system.counted(1)).coverage.failed == 1


async def test_streams_that_the_gateway_has_no_room_to_keep_are_served_and_counted(
    idle_system, monkeypatch
):
    system, go_on = idle_system, asyncio.Event()
    monkeypatch.setattr("lastgood.gateway.proxy.Room", lambda: relay.Room(12))
    await system.start("gateway")
    await system.service(stages=canary(100))
    await system.roll_out("v2", streaming(go_on))

    async with system.http.post(
        f"{system.urls['gateway']}/guard/v1/check", json={}, headers=USER
    ) as response:
        go_on.set()
        assert await response.read() == b"data: 1\n\ndata: 2\n\n"

    assert (await system.counted(1)).coverage.skipped == {"gateway_full": 1}


async def test_a_large_prompt_is_served_and_one_past_the_limits_is_refused_unread(system, live):
    candidate, url = await live(lambda _: "allow", request={"set": {"model": "m"}})
    code = {
        "text": "{[" * 5_000,
        "image": "A" * (20 << 20),
        "nested": json.loads("[" * 150 + "]" * 150),
    }

    assert (await system.ask(body=code)).status == 200
    async with system.http.post(url, data=b'{"a":' + b"[" * 100_000, headers=USER) as deep:
        assert (deep.status, "200 levels" in await deep.text()) == (400, True)
    reader, writer = await asyncio.open_connection(URL(url).host, URL(url).port)
    writer.write(b"POST /guard/v1/check HTTP/1.1\r\nHost: a\r\nContent-Length: 40000000\r\n\r\n")
    assert b" 413 " in await reader.readline()
    writer.close()

    assert [call.json for call in candidate.calls] == [code | {"model": "m"}]
    assert (await system.counted(1)).coverage.skipped == {"too_large": 1}
