"""Adds each batch of observations to its rollout's counts."""

from collections import Counter

import msgspec

from ..core.errors import BadInput
from ..core.model.events import Observations
from ..core.model.evidence import Key, Origin, Pair, Tally
from ..core.model.policy import OVERALL
from ..core.store import Store

_decode = msgspec.msgpack.Decoder(Observations).decode


async def count(store: Store, record: bytes) -> None:
    batch = _decode(record)
    if batch.version != 1:
        raise BadInput(f"format version {batch.version} is newer than this lastgood")
    await store.ledger.commit(batch.rollout, batch.producer, batch.sequence, tally(batch))


def tally(batch: Observations) -> Tally:
    total = Tally()
    for seen, n in Counter(batch.observations).items():
        total.accounted[Origin(seen.source, seen.tick, seen.step)] += n
        for cell in seen.cells:
            total.has_pairs |= Pair.of(cell) is not None
            for slice_name in (OVERALL, *seen.slices):
                total.counts[seen.tick, Key(seen.step, seen.by_candidate, cell, slice_name)] += n
    return total
