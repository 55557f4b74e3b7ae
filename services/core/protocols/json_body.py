"""JSON bodies, and the values in them."""

import re
from array import array
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import Any, TypeVar

import jsonpath_rfc9535
import msgspec

from ..errors import BadInput

Finder = Callable[[Any], Any]

Value = TypeVar("Value")

_ESCAPES = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.I)

MAX_DEPTH = 200
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.S)


def check_depth(body: bytes) -> None:
    """Brackets inside strings are set aside only if the quick count finds too many."""

    def too_deep(text: bytes) -> bool:
        steps = array("b", text.translate(_STEPS, _NOT_BRACKETS)[:200_000])
        return len(steps) > MAX_DEPTH and max(accumulate(steps)) > MAX_DEPTH

    if too_deep(body) and body.lstrip()[:1] in b"[{" and too_deep(_STRING.sub(b"", body)):
        raise BadInput(f"the body nests deeper than the limit of {MAX_DEPTH} levels")


def parse(body: bytes) -> Any:
    """The JSON value, or None if the body is not JSON."""
    try:
        return decode(msgspec.json.decode, body)
    except (ValueError, RecursionError):
        return None


def decode(decoder: Callable[[bytes], Value], body: bytes) -> Value:
    """JavaScript, cutting text inside an emoji, writes half of one. That becomes U+FFFD."""
    try:
        return decoder(body)
    except ValueError:
        if b"\\ud" not in body.lower():
            raise
        return decoder(_ESCAPES.sub(lambda found: rb"\ufffd" if found[1] else found[0], body))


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


def _walk(document: Any) -> Iterator[tuple[str, str]]:
    """Each scalar as text, in order, with the nearest key above it."""
    pending = [("", document)]
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict):
            pending.extend(reversed(value.items()))
        elif isinstance(value, list):
            pending.extend((key, item) for item in reversed(value))
        elif (text := as_text(value)) is not None:
            yield key, text


def leaves(document: Any) -> list[str]:
    return [text for _, text in _walk(document)]


def all_text(document: Any) -> str:
    return document if isinstance(document, str) else "\n".join(leaves(document))


def outline(document: Any) -> str:
    """For people: one `key: value` line for each scalar, and the same for JSON inside a string."""
    lines = []
    for key, text in _walk(document):
        inner = parse(text.encode()) if text.startswith(("{", "[")) else None
        lines.append(outline({key: inner}) if inner else f"{key}: {text}" if key else text)
    return "\n".join(lines)
