"""Carries one request to a release and its answer back, changing as little as HTTP allows."""

import asyncio
import time
from dataclasses import dataclass

import aiohttp
from aiohttp import hdrs, web
from multidict import CIMultiDict, CIMultiDictProxy, istr
from yarl import URL

from ..core.model.events import ABANDONED, BROKEN, OVERSIZE, Answer
from ..core.upstream import client
from ..core.upstream.shadow_call import SHADOW_HEADER
from .problems import problem

RELEASE_HEADER = istr("X-Lastgood-Release")

_NOT_FORWARDED = tuple(
    istr(name)
    for name in (
        "Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
        "TE", "Trailer", "Transfer-Encoding", "Upgrade", "Host", "Expect",
        RELEASE_HEADER, SHADOW_HEADER,
    )
)  # fmt: skip
_LONG_WAIT = 1.0
"""Seconds. A client that leaves after this long with nothing may have left because of a hang."""
_BUFFERED = 256 << 10
"""An answer that declares a length up to this is read whole, so a cut in it can be a clean 502."""


def end_to_end(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    kept = headers.copy()
    for name in _NOT_FORWARDED:
        kept.popall(name, None)
    for listed in headers.getall(hdrs.CONNECTION, ()):
        for option in listed.split(","):
            kept.popall(option.strip(), None)
    return kept


@dataclass(slots=True)
class Relay:
    request: web.BaseRequest
    release: str
    keep: int
    """How many bytes of the answer to keep for mirroring."""
    answer: Answer | None = None
    """None if the client left first, which is not the release's doing."""
    _streaming: bool = False

    async def run(
        self,
        session: aiohttp.ClientSession,
        url: str,
        headers: CIMultiDict[str],
        body: bytes,
        timeout: aiohttp.ClientTimeout,
    ) -> web.StreamResponse:
        began = time.monotonic()
        try:
            async with session.request(
                self.request.method,
                URL(url, encoded=True),
                headers=headers,
                data=body or None,
                allow_redirects=False,
                timeout=timeout,
            ) as upstream:
                headers = end_to_end(upstream.headers)
                headers[RELEASE_HEADER] = self.release
                if (
                    not upstream.content.is_eof()
                    and not 0 < (upstream.content_length or 0) <= _BUFFERED
                ):
                    return await self._stream(upstream, headers, began)
                content = await upstream.read()
        except asyncio.CancelledError:
            waited = time.monotonic() - began
            if waited >= _LONG_WAIT and not self._streaming:
                self.answer = Answer(ABANDONED, waited)
            raise
        except (aiohttp.ClientError, OSError) as error:
            self.answer = Answer(BROKEN, time.monotonic() - began)
            late = isinstance(error, TimeoutError)
            why = "did not answer in time" if late else "could not be reached, or broke off"
            return problem(
                504 if late else 502, f"{self.release} {why}", {RELEASE_HEADER: self.release}
            )
        self._finish(upstream, content, began)
        return web.Response(status=upstream.status, headers=headers, body=content or None)

    async def _stream(
        self, upstream: aiohttp.ClientResponse, headers: CIMultiDict[str], began: float
    ) -> web.StreamResponse:
        response = web.StreamResponse(status=upstream.status, headers=headers)
        content = bytearray()
        try:
            await response.prepare(self.request)
            while (chunk := await _next_chunk(upstream)) is not None:
                self._streaming = True
                if len(content) <= self.keep:
                    content += chunk
                if upstream.content.at_eof():
                    self._finish(upstream, bytes(content), began)
                    await response.write_eof(chunk)
                    return response
                await response.write(chunk)
        except ConnectionError:
            return response
        self.answer = Answer(BROKEN, time.monotonic() - began)
        # Closing without the final chunk is the only way left to tell the client.
        if transport := self.request.transport:
            transport.close()
        return response

    def _finish(self, upstream: aiohttp.ClientResponse, content: bytes, began: float) -> None:
        self.answer = client.answer(upstream, content, time.monotonic() - began)
        if len(self.answer.body) > self.keep:
            self.answer = Answer(OVERSIZE, self.answer.seconds)


async def _next_chunk(upstream: aiohttp.ClientResponse) -> bytes | None:
    """None if the upstream broke off."""
    try:
        return await upstream.content.readany()
    except (aiohttp.ClientError, OSError):
        return None
