"""The Redis client, and the scripts that run on it."""

import asyncio
from collections.abc import Awaitable
from pathlib import Path
from typing import Any, Protocol

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError

from ..errors import BadInput

_TIMEOUT = 3
_PRELUDE = Path(__file__).with_name("prelude.lua").read_text()


class Script(Protocol):
    def __call__(self, *, args: list[Any]) -> Awaitable[Any]: ...


def connect(url: str) -> Redis:
    try:
        redis = Redis.from_url(
            url,
            socket_timeout=_TIMEOUT,
            socket_connect_timeout=_TIMEOUT,
            max_connections=1_000,
            # One more try gets past a pooled connection to a server that has since restarted.
            retry=Retry(NoBackoff(), 1, supported_errors=(ConnectionError,)),
        )
    except ValueError as error:
        raise BadInput(f"LASTGOOD_REDIS_URL: {error}") from None
    pool = redis.connection_pool
    pool.connection_class = type("Connection", (_Cancellable, pool.connection_class), {})
    return redis


class _Cancellable:
    """redis-py writes through asyncio.wait_for, which on Python 3.11 can swallow a cancellation.

    A service would then ignore SIGTERM.
    """

    async def send_packed_command(self: Any, *args: Any, **options: Any) -> None:
        task = asyncio.current_task()
        assert task
        before = task.cancelling()
        await super().send_packed_command(*args, **options)  # type: ignore[misc]
        if task.cancelling() > before:
            await self.disconnect(nowait=True)  # Its reply is on the way, and must not be reused.
            raise asyncio.CancelledError


def script(redis: Redis, caller: str, name: str) -> Script:
    """The script `name`.lua that lies beside the caller's file."""
    return redis.register_script(_PRELUDE + Path(caller).with_name(f"{name}.lua").read_text())
