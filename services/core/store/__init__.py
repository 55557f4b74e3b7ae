"""All state, in Redis. Every write is one script, and safe to repeat."""

from typing import Self

from redis.asyncio import Redis

from ..model.judges import Calibration
from ..model.report import Report
from .budgets import Budgets
from .catalog import Catalog
from .connection import connect
from .gateways import Gateways
from .ledger import Ledger
from .rejects import Rejects
from .reports import Latest
from .samples import Samples
from .services import Services
from .tokens import Tokens


class Store:
    def __init__(self, redis: Redis) -> None:
        self.redis = redis
        self.catalog = Catalog(redis)
        self.services = Services(redis)
        self.ledger = Ledger(redis)
        self.gateways = Gateways(redis)
        self.budgets = Budgets(redis)
        self.reports = Latest(redis, "reports", Report)
        self.calibrations = Latest(redis, "calibrations", Calibration)
        self.samples = Samples(redis)
        self.rejects = Rejects(redis)
        self.tokens = Tokens(redis)

    @classmethod
    def at(cls, url: str) -> Self:
        return cls(connect(url))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.redis.aclose(close_connection_pool=True)
        if manager := getattr(self.redis.connection_pool, "sentinel_manager", None):
            for sentinel in manager.sentinels:
                await sentinel.aclose()
