"""The disagreements that were dealt to reviewers, and what they said. deal.lua has the layout."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

from redis.asyncio import Redis

from ..model.policy import Policy
from ..model.review import Count, Review
from . import keys
from .connection import script
from .samples import lifetime, of_flips

_PATIENCE = 120
"""Seconds after which one that a reviewer has not answered goes to another."""


class Dealt(NamedTuple):
    lot: str
    unit: str
    sealed: bytes


class Reviews:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._deal = script(redis, __file__, "texts", "deal")

    async def deal(
        self, policy: Policy, rollout: str, reviewer: str, samples: Mapping[str, str]
    ) -> Dealt | None:
        """One that the reviewer still owes, or else from the first sample that has any left.

        `samples` has the subject that each one counts toward.
        """
        terms = policy.service, rollout, reviewer, lifetime(policy), _PATIENCE
        found = await self._deal(args=[*terms, *chain(*samples.items())])
        return _dealt(found[0].decode(), found[1]) if found else None

    async def pass_over(self, rollout: str, lot: str, now: datetime) -> None:
        """Nobody holds it for a while. It stays dealt and unanswered, so the bounds still hold."""
        await self._redis.hset(keys.rollout(rollout, "reviews"), f"{lot}?", f"{now.timestamp()} ")

    async def dealt(self, rollout: str, lot: str) -> Dealt | None:
        if not await self._redis.hexists(keys.rollout(rollout, "reviews"), f"{lot}?"):
            return None
        entries = await self._redis.zrange(keys.rollout(rollout, "dealt"), lot, lot, byscore=True)
        return _dealt(lot, entries[0]) if entries else None

    async def mark(self, rollout: str, lot: str, review: Review) -> bool:
        """False if it has a review already, which stands."""
        key = keys.rollout(rollout, "reviews")
        return bool(await self._redis.hsetnx(key, f"{lot}!", review.model_dump_json()))

    async def counts(self, rollout: str) -> dict[str, Count]:
        """By subject."""
        reviews, memberships = await self._read(rollout)
        said: defaultdict[str, dict[float, bool | None]] = defaultdict(dict)
        for lot, subject in memberships:
            said[subject][float(lot)] = reviews[lot].harmed(subject) if lot in reviews else None
        pipe = self._redis.pipeline()
        for subject, lots in said.items():
            sample = keys.rollout(rollout, of_flips(subject))
            pipe.zcount(sample, 0, max(lots)).zrange(sample, -1, -1, withscores=True)
        found = await pipe.execute()
        return {
            subject: _count(lots, reached, last[0][1] if last else 1)
            for (subject, lots), reached, last in zip(
                said.items(), found[::2], found[1::2], strict=True
            )
        }

    async def reviewed(self, rollout: str) -> list[tuple[Dealt, Review]]:
        """Those whose text is still kept."""
        by_lot = {
            float(lot): (lot, review) for lot, review in (await self._read(rollout))[0].items()
        }
        entries = await self._redis.zrange(keys.rollout(rollout, "dealt"), 0, -1, withscores=True)
        return [
            (_dealt(by_lot[at][0], entry), by_lot[at][1]) for entry, at in entries if at in by_lot
        ]

    async def _read(self, rollout: str) -> tuple[dict[str, Review], list[list[str]]]:
        stored = await self._redis.hgetall(keys.rollout(rollout, "reviews"))
        fields = {name.decode(): value for name, value in stored.items()}
        reviews = {
            name[:-1]: Review.model_validate_json(value)
            for name, value in fields.items()
            if " " not in name and name.endswith("!")
        }
        return reviews, [name.split(" ", 1) for name in fields if " " in name]


def _count(said: Mapping[float, bool | None], reached: int, highest: float) -> Count:
    """Of the sample as it is now, which holds `reached` lots up to the last that was dealt."""
    n = Counter(harmed for lot, harmed in said.items() if lot <= highest)
    return Count(n.total(), n[True], n[False], max(reached - n.total(), 0))


def _dealt(lot: str, entry: bytes) -> Dealt:
    unit, _, sealed = entry.partition(b" ")
    return Dealt(lot, unit.decode(), sealed)
