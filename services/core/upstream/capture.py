"""Takes in an answer as it arrives, and notes what only its arrival can show."""

import re
import time

from aiohttp import hdrs

from ..model.events import BROKEN, OVERSIZE, Answer
from ..protocols.base import TEXT_FIELDS, Api, LlmApi
from ..protocols.encoding import MAX_ANSWER
from .client import Response

SIDE_EFFECT_HEADER = "X-Lastgood-Side-Effect"

_A_TOKEN = re.compile(rb'"(%s|thinking|reasoning_content)": ?"[^"]' % TEXT_FIELDS)
_FRAGMENT = 512 << 10
_OVERLAP = 48
"""Bytes of one chunk that are searched again with the next, as a marker may straddle them."""


class Capture:
    __slots__ = ("_began", "_body", "_first_token", "_last_event", "_response", "_tail", "keeps")

    def __init__(
        self, api: Api, response: Response, sent: bytes, began: float, keeps: bool
    ) -> None:
        self._response, self._began, self.keeps = response, began, keeps
        self._body, self._tail = bytearray(), b""
        self._first_token = 0.0
        self._last_event = None
        if isinstance(api, LlmApi) and response.ok and self.is_events:
            self._last_event = api.last_event_for(sent)

    def __len__(self) -> int:
        return len(self._body)

    @property
    def is_events(self) -> bool:
        headers = self._response.headers
        is_events = headers.get(hdrs.CONTENT_TYPE, "").startswith("text/event-stream")
        return is_events and hdrs.CONTENT_ENCODING not in headers

    @property
    def awaits_last_event(self) -> bool:
        """If so, an LLM's stream that ends here was cut, however cleanly it closed."""
        return self._last_event is not None

    @property
    def is_oversize(self) -> bool:
        return len(self._body) > MAX_ANSWER

    def add(self, chunk: bytes) -> None:
        if self.keeps and not self.is_oversize:
            self._body += chunk
        if self._last_event:
            window = self._tail + chunk
            self._tail = window[-_OVERLAP:]
            if not self._first_token and _A_TOKEN.search(window):
                self._first_token = time.monotonic() - self._began
            if self._last_event.search(window):
                self._last_event = None

    def forget(self) -> None:
        self.keeps, self._body = False, bytearray()

    def fragment(self, status: int) -> Answer:
        """Of an answer that did not end. What came of it may still hold something forbidden."""
        seen = bytes(self._body[:_FRAGMENT]) if self._response.ok and status != OVERSIZE else b""
        acted = SIDE_EFFECT_HEADER in self._response.headers
        return Answer(status, time.monotonic() - self._began, seen, acted=acted)

    def answer(self) -> Answer:
        response, seconds = self._response, time.monotonic() - self._began
        acted = SIDE_EFFECT_HEADER in response.headers
        if not 200 <= response.status < 300:
            wait = response.headers.get(hdrs.RETRY_AFTER, "")
            retry_after = float(wait) if re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", wait) else 0
            return Answer(response.status, seconds, acted=acted, retry_after=retry_after)
        if self.is_oversize or self.awaits_last_event:
            return self.fragment(OVERSIZE if self.is_oversize else BROKEN)
        media_type = response.headers.get(hdrs.CONTENT_TYPE, "").lower()
        encoding = response.headers.get(hdrs.CONTENT_ENCODING, "")
        if not (media_type + encoding).isascii():
            media_type = encoding = ""
        body = bytes(self._body)
        return Answer(
            response.status, seconds, body, media_type, encoding, self._first_token, acted
        )
