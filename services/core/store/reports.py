"""The latest gate report on each release."""

from typing import Any

from redis.asyncio import Redis

from ..model.audit import Decision
from ..model.manifest import as_written
from ..model.report import Report
from . import keys
from .connection import script
from .services import encode_decision


class Reports:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._file = script(redis, __file__, "report")

    async def file(self, report: Report, decision: Decision) -> bool:
        """False if a later one stands, so that an old pass cannot hide a new failure."""
        filing = report.candidate.release, report.graded_at.timestamp(), as_written(report)
        return bool(await self._file(args=[report.service, *filing, encode_decision(decision)]))

    async def on(self, service: str, release: str) -> Report | None:
        stored = await self._redis.hget(keys.service(service, "reports"), release)
        return Report.model_validate_json(stored.partition(b" ")[2]) if stored else None
