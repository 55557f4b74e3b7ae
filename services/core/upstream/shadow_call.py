"""A call whose answer reaches no client. It can only go to a release's `shadow_upstream`."""

import asyncio
import time

import aiohttp
from yarl import URL

from ..model.events import BROKEN, OVERSIZE, Answer, Request
from ..model.manifest import Release
from ..protocols.assembly import assemble
from ..protocols.encoding import MAX_ANSWER
from .client import answer

SHADOW_HEADER = "X-Lastgood-Shadow"


async def ask(
    session: aiohttp.ClientSession, release: Release, request: Request, timeout: float
) -> Answer:
    """Raises BadInput if the manifest cannot be applied. Any failure of the call is BROKEN."""
    url = URL(f"{release.manifest.shadow_upstream}{request.target}", encoded=True)
    body = assemble(release, request.body)
    began = time.monotonic()
    try:
        async with (
            asyncio.timeout(timeout),
            session.request(
                request.method,
                url,
                headers={**request.headers, SHADOW_HEADER: "1"},
                data=body or None,
                allow_redirects=False,
            ) as response,
        ):
            content = bytearray()
            while not response.content.at_eof():
                content += await response.content.readany()
                if len(content) > MAX_ANSWER:
                    return Answer(OVERSIZE, time.monotonic() - began)
    except (aiohttp.ClientError, OSError):
        return Answer(BROKEN, time.monotonic() - began)
    return answer(response, bytes(content), time.monotonic() - began)
