"""Finds the value that a JSONPath names in an answer."""

from collections.abc import Callable
from typing import Any

from ..protocols import json_body
from ..protocols.base import Reply


def locator(path: str) -> Callable[[Reply], Any]:
    """Looks in the JSON that a model wrote, as text or to a tool, then in the API's envelope."""
    find = json_body.finder(path)

    def locate(reply: Reply) -> Any:
        if reply.is_wrapped:
            for text in (reply.text, *(call.arguments for call in reply.tool_calls)):
                if "{" not in text and "[" not in text:  # Prose, which is slow to fail on.
                    continue
                if (value := find(json_body.parse(text.encode()))) is not None:
                    return value
        return find(reply.document)

    return locate
