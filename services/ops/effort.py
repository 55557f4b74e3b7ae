"""Keeps work on many bytes from the loop that serves kills."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ..datasets import apart

Result = TypeVar("Result")

LIGHT = 256 << 10
"""Bytes that a thread can work through. More would keep the interpreter from the loop."""
ROW = 200
"""About the bytes of one row."""

_turns = ThreadPoolExecutor(2)


async def aside(size: int, work: Callable[[], Result]) -> Result:
    """Heavy work is done in another process, two pieces at a time, so it must pickle."""
    if size <= LIGHT:
        return await asyncio.to_thread(work)
    return await asyncio.wrap_future(_turns.submit(apart.run, work))
