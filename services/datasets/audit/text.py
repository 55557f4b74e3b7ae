"""The text of a row, in the three forms that are compared."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from ...core.model.dataset import Row

_SETUP = frozenset(("model", "system", "instructions", "tools", "response_format", "role", "type"))
_SIGN = re.compile(r"[^\w\s]")


def prompt_of(row: Row) -> str:
    """Of a whole request, only what is asked: a shared system prompt makes no two rows alike."""
    if isinstance(row.input, str):
        return row.input
    return "\n".join(_asked(row.input)) or str(row.input)


def folded(text: str) -> str:
    """Without differences of case, white space, character width or invisible characters."""
    if not text.isascii():
        text = _without("Cf", unicodedata.normalize("NFKC", text))
    return " ".join(text.casefold().split())


def bare(text: str) -> str:
    """Folded, and without punctuation."""
    text = folded(text)
    return " ".join(_without("P", text).split()) or text


def _without(category: str, text: str) -> str:
    return _SIGN.sub(
        lambda m: "" if unicodedata.category(m[0]).startswith(category) else m[0], text
    )


def _asked(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if value.get("role") not in ("system", "developer"):
            for key in sorted(value.keys() - _SETUP):
                yield from _asked(value[key])
    elif isinstance(value, list):
        for item in value:
            yield from _asked(item)
    elif value is not None:
        yield str(value)
