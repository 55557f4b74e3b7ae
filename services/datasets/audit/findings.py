"""What an audit reports. A finding points at rows and never quotes one."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Finding(NamedTuple):
    check: str
    blocks: bool
    message: str
    rows: tuple[int, ...] = ()
    """Their places among the rows that were audited."""


def about(rows: Iterable[int], check: str, message: str, *, blocks: bool) -> Iterator[Finding]:
    """One finding, unless there are no such rows."""
    if found := tuple(sorted(rows)):
        yield Finding(check, blocks, message, found)
