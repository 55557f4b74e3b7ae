"""The latest gate report on each release, and the latest calibration of each judge."""

from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from redis.asyncio import Redis

from ..model.audit import Decision
from ..model.judges import Calibration
from ..model.manifest import as_written
from ..model.report import Report
from . import keys
from .connection import script
from .services import encode_decision

Filed = TypeVar("Filed", Report, Calibration)


class Latest(Generic[Filed]):
    def __init__(self, redis: Redis, part: str, kind: type[Filed]) -> None:
        self._redis: Any = redis
        self._part = part
        self._kind: type[Filed] = kind
        self._file = script(redis, __file__, "report")

    async def file(self, filed: Filed, decision: Decision) -> bool:
        """False if a later one stands, so that an old pass cannot hide a new failure."""
        name, moments = _place(filed)
        at = "".join(f"{moment.astimezone(UTC):%Y%m%d%H%M%S%f}" for moment in moments)
        args = [filed.service, self._part, name, at, as_written(filed), encode_decision(decision)]
        return bool(await self._file(args=args))

    async def on(self, service: str, name: str) -> Filed | None:
        stored = await self._redis.hget(keys.service(service, self._part), name)
        return self._kind.model_validate_json(stored.partition(b" ")[2]) if stored else None


def _place(filed: Report | Calibration) -> tuple[str, list[datetime]]:
    """Whom it is on, and what orders it. Grading old answers again does not make them later."""
    if isinstance(filed, Report):
        return filed.candidate.release, [filed.answered_at, filed.graded_at]
    return filed.judge, [filed.at]
