"""Gathers what is wrong with a file, so that one round of edits is enough."""

from collections.abc import Sequence

from ..core.errors import BadInput
from ..core.words import count

_MAX_SHOWN = 20


class BadRow(Exception):
    """What is wrong with one row. It quotes no holdout or restricted text."""


class Problems:
    def __init__(self, name: str) -> None:
        self.name = name
        self._found: list[tuple[int, str]] = []

    def add(self, line: int, problem: object) -> None:
        self._found.append((line, str(problem)))

    def check(self) -> None:
        shown = [f"{self.name}:{line}: {what}" for line, what in sorted(self._found)[:_MAX_SHOWN]]
        if more := len(self._found) - len(shown):
            shown.append(f"{self.name}: and {count(more, 'more problem')}")
        if shown:
            raise BadInput("\n".join(shown))


def some(items: Sequence[object], most: int = 10, joiner: str = ", ") -> str:
    """The first few, and how many are left out."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return joiner.join(map(str, items[:most])) + more
