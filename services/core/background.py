"""Tasks that serve a block of code, and last exactly as long as it does."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any


class _BlockEnded(Exception):
    pass


@asynccontextmanager
async def background(*work: Coroutine[Any, Any, None]) -> AsyncIterator[asyncio.TaskGroup]:
    """A task group whose tasks are cancelled when the block ends. One that fails ends it."""
    try:
        async with asyncio.TaskGroup() as tasks:
            for coroutine in work:
                tasks.create_task(coroutine)
            yield tasks
            raise _BlockEnded
    except BaseExceptionGroup as group:
        _, failures = group.split(_BlockEnded)
        if failures:
            raise failures.exceptions[0] from None
