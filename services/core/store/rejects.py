"""Records that no processor could read: a count for good, and the latest few for an hour."""

from typing import Any

from redis.asyncio import Redis

_COUNTS, _RECORDS = "lastgood:rejects:counts", "lastgood:rejects:records"


class Rejects:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis

    async def add(self, topic: str, why: str, sealed: bytes) -> None:
        async with self._redis.pipeline() as steps:
            steps.hincrby(_COUNTS, topic)
            steps.xadd(_RECORDS, {"topic": topic, "why": why, "sealed": sealed}, maxlen=100)
            steps.expire(_RECORDS, 3_600, nx=True)
            await steps.execute()

    async def counts(self) -> dict[str, int]:
        """By topic."""
        return {topic.decode(): int(n) for topic, n in (await self._redis.hgetall(_COUNTS)).items()}
