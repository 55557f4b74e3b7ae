"""A call whose answer reaches no client. It can only go to a release's `shadow_upstream`."""

import time
from collections.abc import Sequence
from functools import cache
from typing import Self

import aiohttp
from msgspec import Struct
from multidict import CIMultiDict

from ..model.events import BROKEN, Answer, Request
from ..model.manifest import Release
from ..model.policy import Policy
from ..protocols.apis import PLAIN
from ..protocols.assembly import for_shadow
from ..protocols.base import Api
from .capture import Capture
from .client import Session
from .credentials import authorization

SHADOW_HEADER = "X-Lastgood-Shadow"

_within = cache(aiohttp.ClientTimeout)


class ShadowCall(Struct, frozen=True, gc=False):
    api: Api
    method: str
    url: str
    headers: CIMultiDict[str]
    body: bytes | None
    """None if the manifest cannot be applied to the request."""
    timeout: float

    @classmethod
    def to_each(
        cls, api: Api, policy: Policy, releases: Sequence[Release], request: Request
    ) -> list[Self]:
        """Raises ActsAtProvider if one would have effects, and Unavailable for a missing secret."""
        calls = []
        for release, body in zip(releases, for_shadow(api, releases, request.body), strict=True):
            base = release.manifest.shadow_upstream
            assert base, "a rollout does not start without one"
            headers = CIMultiDict(request.headers)
            headers[SHADOW_HEADER] = "1"
            if api is not PLAIN:
                headers[aiohttp.hdrs.ACCEPT_ENCODING] = "identity"
            if release.manifest.credential:
                headers.update(authorization(api, policy, release, base))
            calls.append(
                cls(api, request.method, base + request.target, headers, body, policy.timeout)
            )
        return calls

    async def send(self, session: Session) -> Answer:
        if self.body is None:
            return Answer(400, 0)  # As the gateway would have answered.
        began, capture = time.monotonic(), None
        try:
            async with session.request(
                self.method, self.url, self.headers, self.body, _within(self.timeout)
            ) as response:
                capture = Capture(self.api, response, self.body, began, keeps=True)
                while not (response.content.at_eof() or capture.is_oversize):
                    capture.add(await response.content.readany())
                return capture.answer()
        except (aiohttp.ClientError, OSError):
            if capture is not None:
                return capture.fragment(BROKEN)
            return Answer(BROKEN, time.monotonic() - began)
