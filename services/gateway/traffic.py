"""How many requests a second each service's routes have been getting, for planning a rollout."""

import time
from collections import Counter

_WINDOW = 300


class Traffic:
    def __init__(self) -> None:
        self._earlier: Counter[str] = Counter()
        self._recent: Counter[str] = Counter()
        self._since = self._turned = time.monotonic()

    def add(self, service: str) -> None:
        self._recent[service] += 1

    def rate(self, service: str) -> float:
        """Over the last five to ten minutes."""
        now = time.monotonic()
        if now - self._turned > _WINDOW:
            self._earlier, self._recent = self._recent, Counter()
            self._since, self._turned = self._turned, now
        return (self._earlier[service] + self._recent[service]) / max(now - self._since, 1)
