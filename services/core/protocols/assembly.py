"""Applies a manifest's `request` to a body. Live and mirrored calls share this."""

import msgspec

from ..errors import BadInput
from ..model.manifest import Release
from . import json_body


def assemble(release: Release, body: bytes) -> bytes:
    changes, prompt = release.manifest.request.set, release.system_prompt
    if not changes and prompt is None:
        return body
    document = json_body.parse(body)
    if not isinstance(document, dict):
        raise BadInput("the body must be a JSON object")
    document |= changes
    if prompt is not None:
        if isinstance(messages := document.get("messages"), list):
            document["messages"] = [{"role": "system", "content": prompt}, *messages]
        else:
            document["system_prompt"] = prompt
    return msgspec.json.encode(document)
