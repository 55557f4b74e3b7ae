"""Follows single requests to the moment that Redis counts them.

Counts name no request. So each probe gets a slice to itself, and the slice's counter shows it.
"""

import asyncio
import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Iterable

from lastgood.core.model.evidence import Key
from redis.asyncio import Redis

from .cluster import until

_TAGS = [f"t{n}" for n in range(60)]
SLICES = {"tag": {"from": "header:X-Tag", "values": _TAGS}}
_INTERVAL = 0.01


class Probes:
    def __init__(self, redis_url: str, rollout: str, one_in: int) -> None:
        self._url, self._key = redis_url, f"lastgood:rollout:{rollout}:counts"
        self._tags = itertools.cycle(t for tag in _TAGS for t in (tag, *[None] * (one_in - 1)))
        self._counted: defaultdict[str, list[float]] = defaultdict(list)

    def tag(self) -> str | None:
        return next(self._tags)

    async def watch(self) -> None:
        async with Redis.from_url(self._url) as redis:
            while True:
                counts = Counter[str]()
                async for name, n in redis.hscan_iter(self._key, "*|pair:*|tag=t*", 10_000):
                    counts[Key.parse(name).slice.removeprefix("tag=")] += int(n)
                now = time.monotonic()
                for tag, total in counts.items():
                    self._counted[tag] += [now] * (total - len(self._counted[tag]))
                await asyncio.sleep(_INTERVAL)

    async def delays(self, answers: Iterable[tuple[str | None, float]]) -> list[float]:
        """Milliseconds from each tagged answer to its count. Give every answer so far, in order."""
        answered = defaultdict(list)
        for tag, at in answers:
            if tag:
                answered[tag].append(at)

        async def all_counted() -> bool:
            return all(len(self._counted[tag]) >= len(times) for tag, times in answered.items())

        await until("every probe to be counted", all_counted)
        return [
            1_000 * (counted - at)
            for tag, times in answered.items()
            for at, counted in zip(times, self._counted[tag], strict=False)
        ]
