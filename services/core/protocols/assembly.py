"""Applies a manifest's `request` to a body. Live and mirrored calls share this."""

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
    return _encode(release, _apply(api, release, body))


def for_shadow(api: Api, release: Release, body: bytes) -> bytes:
    if api is PLAIN:
        return for_live(api, release, body)
    fields = _apply(api, release, body)
    try:
        if api.acts_at_provider(fields):
            raise ActsAtProvider
    except ODD_SHAPE:
        raise BadInput(_UNFIT) from None
    api.leave_no_trace(fields)
    return _encode(release, fields)


def conversation(api: Api, body: bytes) -> str | None:
    try:
        return api.conversation(_split(body))
    except ODD_SHAPE:
        return None


def _apply(api: Api, release: Release, body: bytes) -> Fields:
    changes = release.manifest.request
    try:
        fields: Fields = _split(body) | changes.set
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
