"""Takes a user's id out of what is kept of them."""

import re
from functools import cache
from typing import Any

from ..core.bus.seal import Seal
from ..core.protocols import json_body

_WORD = re.compile(r"\w[\w@.+|-]{3,}\w")
"""Within a text, anything shorter is more likely a word than an id."""


class Unnamer:
    """Finds the id by its keyed hash, since one that came in a header is not known here."""

    def __init__(self, seal: Seal, pseudonym: str) -> None:
        self._is_unit = cache(lambda text: bool(pseudonym) and pseudonym in seal.pseudonyms(text))

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._in_text(key): self(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self(item) for item in value]
        if (text := json_body.as_text(value)) and self._is_unit(text):
            return "[unit]"
        return self._in_text(value) if isinstance(value, str) else value

    def _in_text(self, text: str) -> str:
        return _WORD.sub(lambda word: "[unit]" if self._is_unit(word[0]) else word[0], text)
