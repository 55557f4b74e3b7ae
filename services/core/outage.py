"""Rides out an outage of Redis or the broker, and logs it once instead of on every try."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from types import TracebackType
from typing import TypeVar

from redis.exceptions import RedisError

from .errors import Unavailable

log = logging.getLogger(__name__)

Result = TypeVar("Result")
_PAUSE = 0.2


class Outage:
    """As a context manager, it swallows the errors that mean "try again later"."""

    def __init__(self, work: str) -> None:
        self._work = work
        self.ongoing = False

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> bool:
        failed = isinstance(error, RedisError | Unavailable)
        if failed and not self.ongoing:
            log.warning("cannot %s, and will keep trying: %s", self._work, error)
        elif self.ongoing and error is None:
            log.info("can %s again", self._work)
        self.ongoing = failed
        return failed

    async def outlast(self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        """Repeat an idempotent attempt until it succeeds."""
        while True:
            with self:
                return await attempt()
            await asyncio.sleep(_PAUSE)
