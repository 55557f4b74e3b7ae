"""JSON bodies, and the values in them."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jsonpath_rfc9535
import msgspec

Finder = Callable[[Any], Any]


def parse(body: bytes) -> Any:
    """The JSON value, or None if the body is not JSON."""
    try:
        return msgspec.json.decode(body)
    except (ValueError, RecursionError):
        return None


@lru_cache(maxsize=1024)
def finder(path: str) -> Finder:
    """A function from a document to its first value at `path`, or None."""
    query = jsonpath_rfc9535.compile(path)

    def search(document: Any) -> Any:
        try:
            node = query.find_one(document)
        except jsonpath_rfc9535.JSONPathError:
            return None
        return node.value if node else None

    if not query.singular_query():
        return search

    # Most paths name one place, and plain indexing gets there twenty times faster.
    selectors: list[Any] = [segment.selectors[0] for segment in query.segments]
    keys = [s.name if hasattr(s, "name") else s.index for s in selectors]

    def index(document: Any) -> Any:
        try:
            for key in keys:
                if type(document) is str:
                    return None
                document = document[key]
        except (LookupError, TypeError):
            return None
        return document

    return index


def as_text(value: Any) -> str | None:
    """A scalar as a person would write it in a policy; None for anything else."""
    if isinstance(value, str):
        return value
    return str(value).lower() if isinstance(value, int | float) else None
