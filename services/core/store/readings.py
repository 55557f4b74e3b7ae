"""The monitors' readings. They lie in the rollout's ledger, and are read with its evidence."""

from typing import Any

from redis.asyncio import Redis

from ..model.monitors import Reading
from ..model.state import ServiceState
from . import keys
from .connection import script

FIELD = b"monitor:"


class Readings:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._record = script(redis, __file__, "reading")

    async def claim(self, rollout: str, name: str, seconds: float) -> bool:
        """True for one worker in so many seconds."""
        turn = keys.rollout(rollout, f"turn:{name}")
        return bool(await self._redis.set(turn, 1, nx=True, px=round(seconds * 1000)))

    async def latest(self, rollout: str, name: str) -> Reading | None:
        stored = await self._redis.hget(keys.rollout(rollout, "ledger"), FIELD + name.encode())
        return Reading.model_validate_json(stored) if stored else None

    async def record(
        self, state: ServiceState, name: str, reading: Reading, previous: Reading | None
    ) -> None:
        assert state.rollout
        where = [state.service, state.revision, state.rollout.id, FIELD + name.encode()]
        await self._record(args=[*where, reading.model_dump_json(), previous.at if previous else 0])
