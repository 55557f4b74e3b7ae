import asyncio
import inspect
import time


async def until(condition, timeout=60):
    """The condition's first truthy value."""
    deadline = time.monotonic() + timeout
    while True:
        began = time.monotonic()
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, f"never came true: {inspect.getsource(condition)}"
        # The services share this loop, so a costly condition must leave them most of it.
        await asyncio.sleep(min(max(0.02, 4 * (time.monotonic() - began)), 0.25))
