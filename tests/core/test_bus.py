"""What both transports promise."""

import asyncio

import pytest
from lastgood.core import bus

from ..support.waiting import until


@pytest.mark.parametrize("transport", ["streams", "kafka"])
async def test_a_reader_that_is_stopped_finishes_the_records_in_hand(idle_system, monkeypatch):
    monkeypatch.setattr(bus, "_FINISH_SECONDS", 600)
    claimed, handed_on, redis_answers = set(), set(), asyncio.Event()

    async def handle(record):
        claimed.add(record)
        await redis_answers.wait()
        handed_on.add(record)

    await idle_system.bus.send("exchanges", [b"1", b"2", b"3"])
    reader = asyncio.create_task(idle_system.bus.consume("exchanges", handle))
    await until(lambda: len(claimed) == 3)

    reader.cancel()
    await asyncio.wait([reader], timeout=0.5)
    redis_answers.set()
    await asyncio.wait([reader])

    assert handed_on == claimed
    assert reader.cancelled()
