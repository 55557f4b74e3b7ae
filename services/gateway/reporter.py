"""The gateway's own counts: what was eligible, what it had to skip, and who met the candidate."""

import itertools
from collections import defaultdict

from ..core.model.evidence import Tally
from ..core.store import Store


class Reporter:
    def __init__(self, gateway: str, store: Store) -> None:
        self.tallies: defaultdict[str, Tally] = defaultdict(Tally)
        """By rollout. They stop growing when Redis is lost, because mirroring stops too."""
        self._gateway, self._store = gateway, store
        self._sequence = itertools.count()
        self._unsent: list[tuple[str, int, Tally]] = []

    async def report(self) -> None:
        """A tally that fails keeps its sequence number, so sending it again cannot count twice."""
        await self._send()
        self._unsent = [(name, next(self._sequence), tally) for name, tally in self.tallies.items()]
        self.tallies.clear()
        await self._send()

    async def _send(self) -> None:
        while self._unsent:
            rollout, sequence, tally = self._unsent[-1]
            await self._store.ledger.commit(rollout, self._gateway, sequence, tally)
            self._unsent.pop()
