"""How records get from one service to the next."""

import asyncio
import secrets
import socket
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from typing import Literal, Protocol

Topic = Literal["exchanges", "observations", "decisions", "events"]
Handler = Callable[[bytes], Awaitable[None]]

RETENTION: dict[Topic, int] = {
    "events": 600,
    "exchanges": 600,
    "observations": 3_600,
    "decisions": 30 * 86_400,
}
"""Seconds. Records that are counted must not outlive the day for which their ids are kept."""
_FINISH_SECONDS = 1


def at_once(topic: Topic) -> int:
    """How many records a consumer handles together, so that their trips to Redis overlap."""
    return 1 if topic == "decisions" else 16  # Only decisions have an order.


async def finish(handling: Iterable[asyncio.Task[None]]) -> None:
    """At a stop. Cut short at once, a handler may never hand on a record that it has claimed."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_FINISH_SECONDS):
            await asyncio.gather(*handling, return_exceptions=True)


class Bus(Protocol):
    """Delivers each record at least once, to one of the topic's consumers."""

    async def send(self, topic: Topic, records: Sequence[bytes]) -> None:
        """Raises Unavailable or RedisError unless each record is stored or dropped as too big."""

    async def consume(self, topic: Topic, handle: Handler) -> None:
        """Runs until cancelled, acknowledging each record once `handle` has returned."""


def boot_id() -> str:
    """Names this run of a producer. With a sequence number, it identifies a record."""
    return f"{socket.gethostname()}-{secrets.token_hex(4)}"
