"""The alerts that some target still lacks, or that still stand. It is in Redis, and so outlives us.

Targets are matched with alerts at each look, so a change of policy applies to what is waiting.
"""

import json
from datetime import datetime
from typing import Any, NamedTuple

from redis.asyncio import Redis

from ..core.model.alerts import Event
from ..core.store import keys
from ..core.store.connection import script
from .alert import Alert
from .targets import Target

LEASE = 15.0
"""Seconds after which a try whose worker died is made again."""
RENEWAL = 60.0
"""Seconds between repeats of a standing alert to Alertmanager, which forgets when it restarts."""
CAPACITY = 100
"""For each service. Past it, the oldest alerts get one try."""
_LONGEST_PAUSE = 60


class Delivery(NamedTuple):
    target: Target
    alert: Alert
    step: int
    """1 for an alert, 2 for its resolution."""
    age: int


class Board:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._post = script(redis, __file__, "board", "post")
        self._resolve = script(redis, __file__, "board", "resolve")
        self._take = script(redis, __file__, "board", "take")
        self._report = script(redis, __file__, "board", "report")

    async def post(self, alert: Alert) -> None:
        body = alert.model_dump_json()
        await self._post(args=[alert.service, alert.id, alert.event, body, int(alert.stands)])

    async def resolve(self, alert: Alert, at: datetime) -> None:
        resolution = alert.model_copy(update={"resolved_at": at})
        await self._resolve(args=[alert.service, alert.id, resolution.model_dump_json()])

    async def services(self) -> list[str]:
        return [name.decode() for name in await self._redis.smembers("lastgood:alerting")]

    async def standing(self, service: str) -> list[Alert]:
        stored = await self._redis.hvals(keys.service(service, "standing"))
        return [Alert.model_validate_json(alert) for alert in stored]

    async def take(
        self, service: str, targets: dict[Target, set[Event]]
    ) -> tuple[list[Delivery], list[tuple[Target, Alert]]]:
        """What to send now, oldest first, and what was given up on."""
        described = [
            {
                "name": target.name,
                "events": dict.fromkeys([*events, "test"], True),
                "renews": target.to == "alertmanager",
            }
            for target, events in targets.items()
        ]
        due, drops = await self._take(
            args=[service, json.dumps(described), LEASE, RENEWAL, CAPACITY]
        )
        listed, read = list(targets), Alert.model_validate_json
        return (
            [Delivery(listed[n], read(alert), step, age) for n, step, alert, age in reversed(due)],
            [(listed[n], read(alert)) for n, alert in drops],
        )

    async def report(self, delivery: Delivery, failure: str = "") -> None:
        """Pausing for half the alert's age backs off exponentially, with no count of tries."""
        target, alert, step, age = delivery
        again = bool(failure) and alert.event != "test"
        pause = min(max(age / 2, 0.5), _LONGEST_PAUSE) if again else 0
        await self._report(
            args=[alert.service, alert.id, target.name, step - again, pause, failure]
        )

    async def failure(self, alert: Alert, target: Target) -> str | None:
        """Of the latest try: empty if it succeeded, None if there has been none."""
        key = keys.service(alert.service, f"alert:{alert.id}")
        stored = await self._redis.hget(key, f"failure {target.name}")
        return None if stored is None else stored.decode()
