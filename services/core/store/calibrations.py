"""The latest calibration of each judge."""

from typing import Any

from redis.asyncio import Redis

from ..model.audit import Decision
from ..model.judges import Calibration
from ..model.manifest import as_written
from . import keys
from .connection import script
from .reports import in_order
from .services import encode_decision


class Calibrations:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._file = script(redis, __file__, "report")

    async def file(self, calibration: Calibration, decision: Decision) -> bool:
        """False if a later one stands, so that an old pass cannot hide a new failure."""
        filing = _field(calibration.judge), in_order(calibration.at), as_written(calibration)
        args = [calibration.service, *filing, encode_decision(decision)]
        return bool(await self._file(args=args))

    async def on(self, service: str, judge: str) -> Calibration | None:
        stored = await self._redis.hget(keys.service(service, "reports"), _field(judge))
        return Calibration.model_validate_json(stored.partition(b" ")[2]) if stored else None


def _field(judge: str) -> str:
    """A calibration is the report on a judge, and lies among those on releases."""
    return f"judge:{judge}"
