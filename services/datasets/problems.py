"""Gathers what is wrong with a file, so that one round of edits is enough."""

from collections import defaultdict
from collections.abc import Sequence

from ..core.errors import BadInput
from ..core.words import count

_MAX_SHOWN = 20
_FOLDED_FROM = 3
"""A problem that this many lines have is told once."""


class BadRow(Exception):
    """What is wrong with one row. It quotes no holdout or restricted text."""


class Problems:
    def __init__(self, name: str) -> None:
        self.name = name
        self._lines: defaultdict[str, list[int]] = defaultdict(list)
        """By problem, so that one which every row has hides no other."""

    def add(self, line: int, problem: object) -> None:
        self._lines[str(problem)].append(line)

    def check(self) -> None:
        found = sorted(
            (together, what)
            for what, lines in self._lines.items()
            for together in ([lines] if len(lines) >= _FOLDED_FROM else [[n] for n in lines])
        )
        shown = [
            f"{self.name}:{first}: {what}" + f" (also on line {some(others, 5)})" * bool(others)
            for (first, *others), what in found[:_MAX_SHOWN]
        ]
        if more := len(found) - len(shown):
            shown.append(f"{self.name}: and {count(more, 'more problem')}")
        if shown:
            raise BadInput("\n".join(shown))


def some(items: Sequence[object], most: int = 10, joiner: str = ", ") -> str:
    """The first few, and how many are left out."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return joiner.join(map(str, items[:most])) + more
