"""Carries one request to a release and its answer back, changing as little as HTTP allows."""

import asyncio
import time
from dataclasses import dataclass

import aiohttp
from aiohttp import hdrs, web
from multidict import CIMultiDict, CIMultiDictProxy, istr

from ..core.model.events import ABANDONED, BROKEN, LEFT, Answer
from ..core.protocols.base import Api
from ..core.upstream.capture import SIDE_EFFECT_HEADER, Capture
from ..core.upstream.client import Response, Session
from ..core.upstream.shadow_call import SHADOW_HEADER
from .problems import problem

RELEASE_HEADER = istr("X-Lastgood-Release")
REQUEST_ID_HEADER = istr("X-Lastgood-Request-Id")

_NOT_FORWARDED = tuple(
    istr(name)
    for name in (
        "Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
        "TE", "Trailer", "Transfer-Encoding", "Upgrade", "Host", "Expect",
        RELEASE_HEADER, SHADOW_HEADER, SIDE_EFFECT_HEADER,
    )
)  # fmt: skip
_LONG_WAIT = 1.0
"""Seconds. A client that leaves after this long with nothing may have left because of a hang."""


def end_to_end(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    kept = headers.copy()
    for name in _NOT_FORWARDED:
        kept.popall(name, None)
    for listed in headers.getall(hdrs.CONNECTION, ()):
        for option in listed.split(","):
            kept.popall(option.strip(), None)
    return kept


@dataclass(slots=True)
class Room:
    """The bytes that all open streams together may still keep for mirroring."""

    free: int = 96 << 20


@dataclass(slots=True)
class Relay:
    request: web.BaseRequest
    api: Api
    release: str
    room: Room | None = None
    """Given if the answer is to be kept."""
    request_id: str | None = None
    trace: str = ""
    answer: Answer | None = None
    why_no_answer: str = "client_left"

    async def run(
        self,
        session: Session,
        url: str,
        headers: CIMultiDict[str],
        body: bytes,
        timeout: aiohttp.ClientTimeout,
    ) -> web.StreamResponse:
        # Requests that are ready together are all prepared before any is sent, and likewise their
        # answers, since system calls in between would cool the CPU's caches.
        await asyncio.sleep(0)
        began, capture = time.monotonic(), None
        try:
            async with session.request(
                self.request.method, url, headers, body, timeout
            ) as upstream:
                headers = end_to_end(upstream.headers)
                headers.update(self._our_headers())
                capture = Capture(self.api, upstream, body, began, keeps=self.room is not None)
                if capture.awaits_last_event or not upstream.content.is_eof():
                    return await self._stream(upstream, headers, capture)
                content = upstream.content.read_nowait()
        except asyncio.CancelledError:
            waited = time.monotonic() - began
            if waited >= _LONG_WAIT and not self.answer and (capture is None or capture.keeps):
                self.answer = Answer(ABANDONED, waited)
            raise
        except (aiohttp.ClientError, OSError) as error:
            self.answer = Answer(BROKEN, time.monotonic() - began)
            late = isinstance(error, TimeoutError)
            why = "did not answer in time" if late else "could not be reached, or broke off"
            return problem(504 if late else 502, f"{self.release} {why}", self._our_headers())
        if self.room:
            capture.add(content)
            self.answer = capture.answer()
        response = web.Response(status=upstream.status, headers=headers, body=content or None)
        await asyncio.sleep(0)
        return response

    async def _stream(
        self, upstream: Response, headers: CIMultiDict[str], capture: Capture
    ) -> web.StreamResponse:
        was_awaiting = capture.awaits_last_event
        if was_awaiting:
            headers.popall(hdrs.CONTENT_LENGTH, None)  # Only chunks can show that it was cut.
        response = web.StreamResponse(status=upstream.status, headers=headers)
        complete, held = False, 0
        try:
            await response.prepare(self.request)
            while not complete and (chunk := await _next_chunk(upstream)) is not None:
                capture.add(chunk)
                held = self._make_room(capture, held)
                complete = upstream.content.at_eof()
                if complete and not capture.awaits_last_event:
                    await response.write_eof(chunk)
                    return response
                await response.write(chunk)
            self.answer = capture.fragment(BROKEN)
            # Closing without the final chunk is the only way left to tell the client.
            if transport := self.request.transport:
                transport.close()
        except ConnectionError:
            pass
        finally:
            # Clients hang up as soon as they have read an LLM's last event.
            complete |= was_awaiting and not capture.awaits_last_event
            if self.room:
                self.room.free += held
                if capture.keeps and not self.answer and (complete or len(capture)):
                    self.answer = capture.answer() if complete else capture.fragment(LEFT)
        return response

    def _our_headers(self) -> dict[str, str]:
        if self.request_id:
            return {RELEASE_HEADER: self.release, REQUEST_ID_HEADER: self.request_id}
        return {RELEASE_HEADER: self.release}

    def _make_room(self, capture: Capture, held: int) -> int:
        if self.room is None:
            return 0
        if len(capture) - held > self.room.free:
            capture.forget()
            self.why_no_answer = "gateway_full"
        self.room.free -= len(capture) - held
        return len(capture)


async def _next_chunk(upstream: Response) -> bytes | None:
    """None if the upstream broke off."""
    try:
        return await upstream.content.readany()
    except (aiohttp.ClientError, OSError):
        return None
