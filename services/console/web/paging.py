"""A stretch of a long list, which `?start=` picks."""

from typing import Annotated, NamedTuple

from fastapi import Query

Start = Annotated[int, Query(ge=0, le=10**9)]


class Paging(NamedTuple):
    start: int
    size: int
    total: int

    @property
    def end(self) -> int:
        return min(self.start + self.size, self.total)

    @property
    def previous(self) -> int:
        """From past the end too, it leads back into the list."""
        return max(min(self.start, self.total) - self.size, 0)
