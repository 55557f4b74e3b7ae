"""The sample of disagreements. Each entry is its unit's pseudonym, a space, and a sealed record."""

from collections.abc import Collection, Sequence
from typing import Any

from redis.asyncio import Redis

from ..model.policy import Policy
from . import keys
from .connection import script


class Samples:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._offer = script(redis, __file__, "sample")

    async def offer(
        self,
        policy: Policy,
        rollout: str,
        slices: Sequence[str],
        lot: float,
        unit: str,
        sealed: bytes,
    ) -> None:
        entry, sampling = b"%s %s" % (unit.encode(), sealed), policy.disagreements
        limits = sampling.per_slice, round(sampling.keep_for * 1000)
        await self._offer(args=[policy.service, rollout, lot, entry, *limits, *slices])

    async def sealed(self, service: str, rollout: str) -> set[bytes]:
        sets = [key for key in await self._sets(service) if rollout.encode() in key]
        entries = await self._redis.zunion(sets) if sets else []
        return {entry.partition(b" ")[2] for entry in entries}

    async def forget(self, service: str, pseudonyms: Collection[str]) -> int:
        """Delete a unit's entries from every rollout. Returns how many there were."""
        prefixes, deleted = tuple(f"{name} ".encode() for name in pseudonyms), set()
        for key in await self._sets(service):
            if theirs := [
                e for e in await self._redis.zrange(key, 0, -1) if e.startswith(prefixes)
            ]:
                await self._redis.zrem(key, *theirs)
                deleted.update(theirs)
        return len(deleted)

    async def _sets(self, service: str) -> list[bytes]:
        sets: list[bytes] = await self._redis.zrange(keys.service(service, "samples"), 0, -1)
        return sets
