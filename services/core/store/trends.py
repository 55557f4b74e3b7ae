"""How a rollout's checks have moved, for charts. No decision reads this."""

import heapq
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct
from redis.asyncio import Redis

from ..model.audit import Finding
from ..model.slicing import OVERALL
from . import keys

_SLICE_ROWS, _MOMENTS = 40, 600


class Point(Struct, frozen=True, array_like=True, gc=False):
    title: str
    slice: str
    estimate: float
    lower: float | None
    upper: float | None
    limit: float


class Moment(Struct, frozen=True, array_like=True, gc=False):
    at: float
    points: list[Point]

    @classmethod
    def of(cls, at: float, rows: Sequence[Finding]) -> "Moment":
        return cls(
            at,
            [
                Point(r.title, r.slice, r.estimate, r.lower, r.upper, r.limit)
                for r in rows
                if r.estimate is not None
            ],
        )


_decode = msgspec.msgpack.Decoder(Moment).decode


def is_due(elapsed: float, since_last: float) -> bool:
    """Ever less often, so that a day takes some 450 moments."""
    return since_last >= max(elapsed / 50, 1)


class Trends:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis

    async def add(self, rollout: str, at: float, table: Sequence[Finding]) -> None:
        """Of the slices' rows, only those of most concern."""
        rows = [row for row in table if row.slice == OVERALL]
        rows += heapq.nlargest(
            _SLICE_ROWS, (r for r in table if r.slice != OVERALL), key=Finding.concern
        )
        key, moment = keys.rollout(rollout, "trend"), msgspec.msgpack.encode(Moment.of(at, rows))
        # It expires, so that it is neither exported nor left behind.
        await (
            self._redis.pipeline()
            .rpush(key, moment)
            .ltrim(key, -_MOMENTS, -1)
            .expire(key, 30 * 86_400)
            .execute()
        )

    async def of(self, rollout: str) -> list[Moment]:
        stored = await self._redis.lrange(keys.rollout(rollout, "trend"), 0, -1)
        return sorted(map(_decode, stored), key=lambda moment: moment.at)
