"""Finds the value that a JSONPath names in an answer."""

from collections.abc import Callable
from typing import Any

from ..protocols import json_body
from ..protocols.base import Reply


def locator(path: str) -> Callable[[Reply], Any]:
    """Looks in the answer's document, then in JSON that a model wrote as text or to a tool."""
    find = json_body.finder(path)

    def locate(reply: Reply) -> Any:
        if (value := find(reply.document)) is not None:
            return value
        written = reply.text, *(call.arguments for call in reply.tool_calls)
        found = (find(json_body.parse(text.encode())) for text in written)
        return next((value for value in found if value is not None), None)

    return locate
