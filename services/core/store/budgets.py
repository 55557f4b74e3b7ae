"""Each service's allowances of calls and of spending: one for mirroring, one for each judge."""

from typing import NamedTuple

from redis.asyncio import Redis

from .connection import script


class Grant(NamedTuple):
    urgent: int
    others: int
    why_not_more: str


class Budgets:
    def __init__(self, redis: Redis) -> None:
        self._draw = script(redis, __file__, "budget")

    async def draw(
        self,
        service: str,
        caps: tuple[float, float],
        wanted: tuple[int, int],
        owed: tuple[float, float],
        judge: str | None = None,
    ) -> Grant:
        """Caps are calls a minute and spend a day. Owed are the calls and spend not yet drawn."""
        budget = f"budget:{judge}" if judge else "budget"
        urgent, others, why = await self._draw(args=[service, *caps, *wanted, *owed, budget])
        return Grant(urgent, others, why.decode())
