"""A bounded queue in front of the bus, so that a producer never waits for it."""

import asyncio
from contextlib import suppress
from functools import partial

from ..outage import Outage
from . import Bus, Topic

CAPACITY = 16 << 20
_DRAIN_SECONDS = 3


class Outbox:
    def __init__(self, bus: Bus, topic: Topic, capacity: int = CAPACITY) -> None:
        self._bus, self._topic = bus, topic
        self._room = capacity
        self._records: list[bytes] = []
        self._has_records, self._is_empty = asyncio.Event(), asyncio.Event()
        self._is_empty.set()

    def has_room(self, size: int) -> bool:
        return size <= self._room

    def offer(self, record: bytes) -> bool:
        """False if there is no room, and the record was dropped."""
        if not self.has_room(len(record)):
            return False
        self._room -= len(record)
        self._records.append(record)
        self._has_records.set()
        self._is_empty.clear()
        return True

    async def run(self) -> None:
        outage = Outage(f"send {self._topic}")
        while True:
            await self._has_records.wait()
            self._has_records.clear()
            while self._records:
                sending = self._records[:16]
                await outage.outlast(partial(self._bus.send, self._topic, sending))
                del self._records[: len(sending)]
                self._room += sum(map(len, sending))
            self._is_empty.set()

    async def drain(self) -> None:
        """Give `run` a moment to send what is left. The rest will be reported as lost."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                await self._is_empty.wait()
