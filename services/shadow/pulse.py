"""Measures how late this process is running, so that its own delay is not blamed on a release."""

import asyncio
import time

_BEAT = 0.04


class Pulse:
    def __init__(self) -> None:
        self._recent, self._due = 0.0, time.monotonic()

    @property
    def lag(self) -> float:
        """Seconds that a call may have lost here: it takes several turns of the loop."""
        return 3 * max(self._recent, time.monotonic() - self._due)

    async def run(self) -> None:
        while True:
            self._due = time.monotonic() + _BEAT
            await asyncio.sleep(_BEAT)
            self._recent = max(time.monotonic() - self._due, 0.8 * self._recent)
