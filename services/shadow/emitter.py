"""Packs observations into batches as they finish, so that a hung call delays no other."""

import asyncio
import itertools
from collections import defaultdict

import msgspec

from ..core.bus import boot_id
from ..core.bus.outbox import Outbox
from ..core.model.events import Observation, Observations

_LINGER = 0.1
"""Seconds. A batch costs canary and Redis by its distinct counters, hardly by its length."""
_BATCH = 1_000


class Emitter:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._producer, self._sequence = boot_id(), itertools.count()
        self._batches: defaultdict[str, list[Observation]] = defaultdict(list)

    def emit(self, rollout: str, observation: Observation) -> None:
        if not self._batches:
            asyncio.get_running_loop().call_later(_LINGER, self.flush)
        batch = self._batches[rollout]
        batch.append(observation)
        if len(batch) >= _BATCH:
            self.flush()

    def flush(self) -> None:
        """What a full outbox refuses is never counted, and so is reported as lost."""
        for rollout, batch in self._batches.items():
            record = Observations(self._producer, next(self._sequence), rollout, batch)
            self._outbox.offer(msgspec.msgpack.encode(record))
        self._batches.clear()
