"""The bus on Redis Streams."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from redis.asyncio import Redis
from redis.exceptions import ResponseError

from ..errors import Unavailable
from ..outage import Outage
from ..store import keys
from ..store.connection import script
from . import RETENTION, Handler, Topic, at_once, boot_id, finish

_CAPACITY = 128 << 20
_ABANDONED_SECONDS = 3
"""A record that another consumer has held for this long is taken over."""


class StreamBus:
    def __init__(self, redis: Redis, group: str = "lastgood") -> None:
        self._group = group
        self._redis: Any = redis
        self._append = script(redis, __file__, "append")

    async def send(self, topic: Topic, records: Sequence[bytes]) -> None:
        if not await self._append(args=[topic, RETENTION[topic], _CAPACITY, *records]):
            raise Unavailable(f"{_CAPACITY >> 20} MiB are waiting for a consumer")

    async def consume(self, topic: Topic, handle: Handler) -> None:
        outage = Outage(f"read {topic}")
        while True:
            with outage:
                await self._follow(topic, boot_id(), handle)
            await asyncio.sleep(0.2)

    async def _follow(self, topic: Topic, consumer: str, handle: Handler) -> None:
        """Returns when the stream has expired or Redis has lost it, to be called again."""
        stream, most = keys.stream(topic), at_once(topic)
        with suppress(ResponseError):  # The group exists.
            await self._redis.xgroup_create(stream, self._group, id="0", mkstream=True)
        next_takeover = 0.0
        while True:
            entries: Any = []
            try:
                if time.monotonic() >= next_takeover:
                    _, entries, _ = await self._redis.xautoclaim(
                        stream, self._group, consumer, _ABANDONED_SECONDS * 1000, count=most
                    )
                    next_takeover = 0 if entries else time.monotonic() + 1
                if not entries:
                    news = await self._redis.xreadgroup(
                        self._group, consumer, {stream: ">"}, count=most, block=1000
                    )
                    entries = news[0][1] if news else []
            except ResponseError as error:
                if "NOGROUP" in str(error) or "UNBLOCKED" in str(error):
                    return
                raise
            if entries:
                handling = asyncio.create_task(self._see_to(topic, entries, handle))
                try:
                    await asyncio.shield(handling)
                except asyncio.CancelledError:
                    await finish([handling])
                    raise

    async def _see_to(self, topic: Topic, entries: Any, handle: Handler) -> None:
        await asyncio.gather(*(handle(entry[b"record"]) for _, entry in entries))
        stream, ids = keys.stream(topic), [entry_id for entry_id, _ in entries]
        steps = self._redis.pipeline().xack(stream, self._group, *ids)
        if topic != "decisions":  # Those are few, and have other readers.
            steps.xdel(stream, *ids)
        await steps.execute()
