"""The JSON event with which an application reports a request. It never names an address."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Raw, Struct

from ..core.errors import BadInput, TooLarge

MAX_BYTES = 4 << 20
MAX_EVENTS = 1_000

_Text = Annotated[str, Meta(min_length=1, max_length=200)]
_NO_BODY = Raw(b'""')


class EventRequest(Struct, forbid_unknown_fields=True):
    path: Annotated[str, Meta(pattern=r"^/[!-\"$-~]*$(?!\n)", max_length=8_000)]
    """With its query, percent-encoded."""
    method: str = "POST"
    headers: dict[str, Annotated[str, Meta(pattern=r"^[^\x00-\x08\x0a-\x1f\x7f]*$(?!\n)")]] = {}
    body: Raw = _NO_BODY


class EventAnswer(Struct, forbid_unknown_fields=True):
    release: _Text
    status: Annotated[int, Meta(ge=0, le=599)]
    seconds: Annotated[float, Meta(ge=0, le=86_400)]
    body: Raw = _NO_BODY
    content_type: str = "application/json"


class Event(Struct, forbid_unknown_fields=True):
    id: _Text
    service: _Text
    time: Annotated[datetime, Meta(tz=True)]
    request: EventRequest
    answer: EventAnswer | None = None
    unit: str | None = None
    version: Literal[1] = 1


_decode = msgspec.json.Decoder(Event | list[Event]).decode


def parse(data: bytes) -> list[Event]:
    """One event, or an array of them."""
    if len(data) > MAX_BYTES:
        raise TooLarge(f"the events are over the limit of {MAX_BYTES >> 20} MiB")
    try:
        parsed = _decode(data.removeprefix(b"\xef\xbb\xbf"))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"not a version 1 event: {error}") from None
    events = parsed if isinstance(parsed, list) else [parsed]
    if len(events) > MAX_EVENTS:
        raise TooLarge(f"{len(events):,} events at once; the limit is {MAX_EVENTS:,}")
    return events


def content(body: Raw) -> bytes:
    """A string is the body's own text; any other value is a JSON body."""
    raw = bytes(body)
    try:
        return msgspec.json.decode(raw, type=str).encode() if raw.startswith(b'"') else raw
    except ValueError as error:
        raise BadInput(f"a body is not valid text: {error}") from None
