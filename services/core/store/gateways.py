"""The gateways' polls, and what those say about each gateway."""

import json
from collections.abc import AsyncIterator, Iterable
from datetime import datetime
from typing import Any, NamedTuple

from redis.asyncio import Redis

from ..model.audit import Decision
from ..model.base import Frozen
from ..model.state import Rollout
from ..model.status import GatewayStatus
from . import keys
from .connection import fields_of, script
from .services import encode_decision

LEASE = 5.0
"""Seconds for which a poll's answer lets a gateway route to a candidate."""


class Applied(Frozen):
    revision: int
    at: datetime | None
    rate: float = 0


class Heartbeat(Frozen):
    through: int
    """Every request that began in this tick or before has been reported."""
    services: dict[str, Applied]
    routes: bool
    """False for a console, which reports posted events the way a gateway does requests."""
    replaces: str | None = None
    """The id that this gateway had before it restarted."""
    seen: datetime | None = None


class Watch(NamedTuple):
    """Asks the watchdog to make this decision if a rollout's evidence stops coming."""

    rollout: Rollout
    limit: float
    why: str
    decision: Decision


class Gateways:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._poll = script(redis, __file__, "poll")

    async def poll(
        self, gateway: str, heartbeat: Heartbeat, watches: Iterable[Watch], only: str | None
    ) -> tuple[float, dict[str, list[tuple[bytes, bytes]]]]:
        """Redis's time, and the fields of each state that the gateway lacks; none if it is lost."""
        watching = {
            watch.decision.service: {
                "rollout": watch.rollout.id,
                "step": watch.rollout.step,
                "limit": watch.limit,
                "hold": json.dumps({"kind": "blind", "why": watch.why}),
                "decision": encode_decision(watch.decision),
            }
            for watch in watches
        }
        beat = heartbeat.model_dump_json(exclude={"seen"})
        now, news = await self._poll(args=[gateway, beat, json.dumps(watching), only or ""])
        return float(now), {name.decode(): list(fields_of(flat)) for name, flat in news}

    def pushes(self) -> AsyncIterator[str]:
        """Yields on any change: the service, if its candidate was killed. A push may be lost."""
        return self._heard_on(keys.CHANGES)

    async def warn(self, service: str, release: str | None) -> None:
        """That a kill of the release, or else of the candidate, is coming.

        Redis holds back the kill's own push until its disk has the kill, and this writes nothing.
        """
        await self._redis.publish(keys.WARNINGS, f"{service} {release or ''}")

    async def warnings(self) -> AsyncIterator[tuple[str, str]]:
        async for warning in self._heard_on(keys.WARNINGS):
            service, _, release = warning.partition(" ")
            yield service, release

    async def _heard_on(self, name: str) -> AsyncIterator[str]:
        async with self._redis.pubsub() as channel:
            await channel.subscribe(name)
            while True:
                if push := await channel.get_message(timeout=30):
                    yield push["data"].decode() if push["type"] == "message" else ""
                else:
                    await channel.subscribe(name)  # Finds out if the connection died.

    async def leave(self, gateway: str) -> None:
        await self._redis.hdel(keys.GATEWAYS, gateway)

    async def serving(self, service: str, revision: int) -> tuple[GatewayStatus, ...]:
        """The gateways that have not signed off, and whether each has reached `revision`."""
        stored, (now, _) = await self._redis.pipeline().hgetall(keys.GATEWAYS).time().execute()
        beats = {name.decode(): Heartbeat.model_validate_json(b) for name, b in stored.items()}
        return tuple(
            GatewayStatus(
                id=name,
                current=applied.revision >= revision,
                last_seen=beat.seen,
                silent=now - beat.seen.timestamp() > LEASE,
                switched_at=applied.at,
                rate=round(applied.rate, 3),
            )
            for name, beat in sorted(beats.items())
            if beat.routes and beat.seen and (applied := beat.services.get(service))
        )
