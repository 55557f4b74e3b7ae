import asyncio
import inspect
import time


async def until(condition, timeout=30):
    """The condition's first truthy value."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, f"never came true: {inspect.getsource(condition)}"
        await asyncio.sleep(0.02)
