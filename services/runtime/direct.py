"""Reaches Redis with no service in between, for when none is running."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from redis.exceptions import RedisError

from ..core.errors import BadInput, Unavailable
from ..core.store import Store
from ..core.whereabouts import console_url, local_console_url
from .data_dir import DataDir
from .embedded import EmbeddedRedis, running_at

Result = TypeVar("Result")


def on_redis(work: Callable[[Store], Awaitable[Result]], *, create: bool = False) -> Result:
    """`create` lets it make a data folder where there is none."""

    async def run(url: str) -> Result:
        async with Store.at(url) as store:
            return await work(store)

    with _url(DataDir(), create) as url:
        try:
            return asyncio.run(run(url))
        except RedisError as error:
            raise Unavailable(f"Redis did not confirm this: {error}") from None


@contextmanager
def _url(data: DataDir, create: bool) -> Iterator[str]:
    folder = data.path / "redis"
    if url := os.environ.get("LASTGOOD_REDIS_URL", "").strip():
        yield url
    elif _may_mean_another():
        raise BadInput(
            f"nothing was done: LASTGOOD_URL is not the console of {data.path}. Set "
            "LASTGOOD_REDIS_URL to that console's Redis, or LASTGOOD_DATA_DIR to its folder."
        )
    elif running := running_at(folder):
        yield running
    elif folder.is_dir() or create:
        with data.locked() as lock, EmbeddedRedis(folder, [lock]) as redis:
            yield redis.url
    else:
        raise BadInput(
            f"set LASTGOOD_REDIS_URL, or run this where `lastgood up` keeps {data.path.name}"
        )


def _may_mean_another() -> bool:
    """A kill in a folder left over from a trial would report success, and stop nothing."""
    if os.environ.get("LASTGOOD_DATA_DIR") or not os.environ.get("LASTGOOD_URL"):
        return False
    return console_url() != local_console_url()
