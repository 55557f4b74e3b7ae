"""The Redis client, and the scripts that run on it."""

import asyncio
from collections.abc import Awaitable, Iterator
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

from redis.asyncio import Redis
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import Sentinel
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError

from ..errors import BadInput

_TIMEOUT = 3
_PRELUDE = Path(__file__).with_name("prelude.lua").read_text()


class Script(Protocol):
    def __call__(self, *, args: list[Any]) -> Awaitable[Any]: ...


def connect(url: str) -> Redis:
    options: dict[str, Any] = {
        "socket_timeout": _TIMEOUT,
        "socket_connect_timeout": _TIMEOUT,
        "max_connections": 1_000,
        # One more try gets past a pooled connection to a server that has since restarted.
        "retry": Retry(NoBackoff(), 1, supported_errors=(ConnectionError,)),
    }
    try:
        watched = "+sentinel" in urlsplit(url).scheme
        redis = _through_sentinel(url, options) if watched else Redis.from_url(url, **options)
    except ValueError as error:
        raise BadInput(f"LASTGOOD_REDIS_URL: {error}") from None
    pool = redis.connection_pool
    pool.connection_class = type("Connection", (_Cancellable, pool.connection_class), {})
    return redis


def _through_sentinel(url: str, options: dict[str, Any]) -> Redis:
    """redis+sentinel://[:PASSWORD@]HOST:PORT,HOST:PORT/NAME[/DB], or rediss+sentinel for TLS."""
    parts = urlsplit(url)
    login, at, hosts = parts.netloc.rpartition("@")
    name, _, database = parts.path.lstrip("/").partition("/")
    if not name:
        raise ValueError("name the primary, as in redis+sentinel://host:26379/mymaster")
    scheme = parts.scheme.removesuffix("+sentinel")
    primary: dict[str, Any] = {**parse_url(f"{scheme}://{login}{at}/{database}?{parts.query}")}
    primary["ssl"] = primary.pop("connection_class", None) is not None
    tls = {key: value for key, value in primary.items() if key.startswith("ssl")}
    watcher = {"password": primary.pop("sentinel_password", None), **options, **tls}
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    sentinels = [(address.hostname or "", address.port or 26379) for address in addresses]
    sentinel = Sentinel(sentinels, sentinel_kwargs=watcher)
    redis: Redis = sentinel.master_for(name, **options, **primary)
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


def fields_of(flat: list[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """A hash's fields and values, which a script returns as one list."""
    return zip(flat[::2], flat[1::2], strict=True)


def script(redis: Redis, caller: str, *names: str) -> Script:
    """A script made of the prelude and the named .lua files that lie beside the caller's."""
    parts = (Path(caller).with_name(f"{name}.lua").read_text() for name in names)
    return redis.register_script(_PRELUDE + "".join(parts))
