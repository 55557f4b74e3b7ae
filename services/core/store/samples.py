"""The sample of disagreements. Each entry is its unit's pseudonym, a space, and a sealed record."""

from collections.abc import Collection, Mapping
from itertools import chain
from typing import Any

from redis.asyncio import Redis

from ..model.policy import Policy
from . import keys
from .connection import script


def of_slice(name: str) -> str:
    """Names the sample of every kind of disagreement in a slice."""
    return f"samples:{name}"


def of_flips(subject: str) -> str:
    return f"flips:{subject}"


def lifetime(policy: Policy) -> int:
    return round(policy.disagreements.keep_for * 1000)


class Samples:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._offer = script(redis, __file__, "texts", "sample")

    async def offer(
        self,
        policy: Policy,
        rollout: str,
        sizes: Mapping[str, int],
        lot: float,
        unit: str,
        sealed: bytes,
    ) -> None:
        """`sizes` has each sample that it is offered to."""
        entry = b"%s %s" % (unit.encode(), sealed)
        await self._offer(
            args=[policy.service, rollout, lot, entry, lifetime(policy), *chain(*sizes.items())]
        )

    async def sealed(self, service: str, rollout: str) -> set[bytes]:
        prefix = keys.rollout(rollout, of_slice("")).encode()
        sets = [key for key in await self._sets(service) if key.startswith(prefix)]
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
