"""The latest gate report on each release."""

from datetime import UTC, datetime
from typing import Any

from redis.asyncio import Redis

from ..model.audit import Decision
from ..model.manifest import as_written
from ..model.report import Report
from . import keys
from .connection import script
from .services import encode_decision


def in_order(*moments: datetime) -> str:
    """Digits that sort as the moments do."""
    return "".join(f"{moment.astimezone(UTC):%Y%m%d%H%M%S%f}" for moment in moments)


class Reports:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._file = script(redis, __file__, "report")

    async def file(self, report: Report, decision: Decision) -> bool:
        """False if a later one stands. Grading old answers again does not make them later."""
        at = in_order(report.answered_at, report.graded_at)
        filing = report.candidate.release, at, as_written(report)
        return bool(await self._file(args=[report.service, *filing, encode_decision(decision)]))

    async def on(self, service: str, release: str) -> Report | None:
        stored = await self._redis.hget(keys.service(service, "reports"), release)
        return Report.model_validate_json(stored.partition(b" ")[2]) if stored else None
