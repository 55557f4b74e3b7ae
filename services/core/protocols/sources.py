"""Reads the value that a policy's `header:` or `body:` source points at."""

from collections.abc import Callable, Mapping
from typing import Any

from . import json_body

Reader = Callable[[Mapping[str, str], Any], str | None]


def reader(source: str) -> Reader:
    """A function of a request's headers (by lower-case name) and parsed body."""
    place, _, name = source.partition(":")
    if place == "header":
        header = name.lower()
        return lambda headers, _: headers.get(header)
    find = json_body.finder(name)
    return lambda _, document: json_body.as_text(find(document))
