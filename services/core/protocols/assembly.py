"""Applies a manifest's `request` to a body. Live and mirrored calls share this."""

from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec import Raw

from ..errors import BadInput
from ..model.manifest import Release
from . import json_body
from .apis import ODD_SHAPE, PLAIN
from .base import Api, Fields

# Values stay undecoded, so a large prompt is only copied, and its numbers keep their spelling.
_split = partial(json_body.decode, msgspec.json.Decoder(dict[str, Raw]).decode)
_UNFIT = "the body must be a JSON object of the shape that this route expects"


class ActsAtProvider(Exception):
    """Mirroring this request would have effects."""


def for_live(api: Api, release: Release, body: bytes) -> bytes:
    if not release.changes_requests:
        return body
    return _encode(release, _apply(api, release, _fields(body)))


def for_shadow(api: Api, releases: Sequence[Release], body: bytes) -> list[bytes | None]:
    """The body for each release; None for one whose manifest cannot be applied to it."""
    given: Fields | None = None
    bodies: list[bytes | None] = []
    for release in releases:
        if api is PLAIN and not release.changes_requests:
            bodies.append(body)
            continue
        try:
            fields = _apply(api, release, given := given or _split(body))
            if api.acts_at_provider(fields):
                raise ActsAtProvider
        except (BadInput, *ODD_SHAPE):
            bodies.append(None)
        else:
            api.leave_no_trace(fields)
            bodies.append(_encode(release, fields))
    return bodies


def conversation(api: Api, body: bytes) -> str | None:
    try:
        return api.conversation(_split(body))
    except ODD_SHAPE:
        return None


def _fields(body: bytes) -> Fields:
    try:
        return _split(body)
    except ODD_SHAPE:
        raise BadInput(_UNFIT) from None


def _apply(api: Api, release: Release, given: Fields) -> Fields:
    changes = release.manifest.request
    fields = given | changes.set
    try:
        if release.system_prompt is not None:
            api.set_prompt(fields, release.system_prompt, changes.replace_system_prompt)
        if release.tools is not None:
            api.set_tools(fields, release)
        if release.response_schema is not None:
            api.set_schema(fields, release.response_schema)
    except ODD_SHAPE:
        raise BadInput(_UNFIT) from None
    return fields


def _encode(release: Release, fields: Fields) -> bytes:
    for name in release.manifest.request.unset:
        fields.pop(name, None)
    return msgspec.json.encode(fields)
