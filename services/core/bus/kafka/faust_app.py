"""A Faust app that only reads, and that can be stopped while its broker is dead or frozen.

Left alone, Faust waits for that broker to take a last commit, blocks the event loop while it joins
its consumer's thread, and leaves tasks and sockets behind when that thread ends with an error.
"""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import faust
from faust.app import base
from faust.transport.drivers import aiokafka as driver

_FAREWELL_SECONDS = 1.5
"""For the last commit, and again for leaving the group. Without them, records are only repeated."""
_LOG = logging.getLogger("faust")
"""A subclass would otherwise log under our name, which is not silenced, and may quote a record."""


class _Thread(driver.AIOKafkaConsumerThread):
    logger = _LOG

    async def seek_to_committed(self) -> Mapping[Any, int]:
        """In a rebalance Faust drops what it has fetched, and relies on this to fetch it again.

        aiokafka does not move a partition with no commit yet, which would lose its first records.
        """
        committed = await super().seek_to_committed()
        if uncommitted := [part for part, offset in committed.items() if (offset or 0) <= 0]:
            await self.seek_to_beginning(*uncommitted)
        return committed

    async def on_thread_stop(self) -> None:
        leaving = asyncio.ensure_future(super().on_thread_stop())
        await asyncio.wait([leaving], timeout=_FAREWELL_SECONDS)
        await self._gather_remaining_tasks()
        if not leaving.cancelled():
            leaving.exception()
        if self._consumer:
            self._consumer._closed = True
            await self._consumer._client.close()

    def _start_thread(self) -> None:
        # The app's crash_reason already says why, and the rest is the noise of requests cut short.
        self.thread_loop.set_exception_handler(lambda *_: None)
        try:
            with suppress(Exception, asyncio.CancelledError):
                super()._start_thread()
        finally:
            self.set_shutdown()

    def _stopped_set(self) -> None:
        with suppress(RuntimeError):  # A thread that crashed has closed its loop.
            super()._stopped_set()

    def on_crash(self, msg: str, *fmt: Any, **kwargs: Any) -> None:
        pass


class _Consumer(driver.Consumer):
    logger = _LOG

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _commit(self, offsets: Mapping[Any, int]) -> bool:
        commit = asyncio.ensure_future(super()._commit(offsets))
        try:
            while not commit.done():
                last_chance = self.app.should_stop
                await asyncio.wait([commit], timeout=_FAREWELL_SECONDS if last_chance else 0.2)
                if last_chance:
                    return commit.done() and not commit.exception() and commit.result()
            return commit.result()
        finally:
            commit.cancel()


class _Transport(driver.Transport):
    Consumer = _Consumer


class App(faust.App):
    logger = _LOG

    class BootStrategy(base.BootStrategy):
        enable_kafka_producer = False

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)
