"""Adds each batch of observations to its rollout's counts."""

from collections import Counter, defaultdict
from itertools import chain

import msgspec

from ..core.errors import BadInput
from ..core.model.events import Observation, Observations
from ..core.model.evidence import Key, Origin, Pair, Tally
from ..core.model.slicing import OVERALL
from ..core.store import Store

_decode = msgspec.msgpack.Decoder(Observations).decode


async def count(store: Store, record: bytes) -> None:
    batch = _decode(record)
    if batch.version != 1:
        raise BadInput(f"format version {batch.version} is newer than this lastgood")
    await store.ledger.commit(batch.rollout, batch.producer, batch.sequence, tally(batch))


def tally(batch: Observations) -> Tally:
    total = Tally()
    # Like is gathered with like before anything is multiplied out over slices.
    groups: defaultdict[tuple[str, int, int, bool, tuple[str, ...]], list[Observation]] = (
        defaultdict(list)
    )
    for seen in batch.observations:
        groups[seen.source, seen.tick, seen.step, seen.by_candidate, seen.slices].append(seen)
    for (source, tick, step, by_candidate, slices), group in groups.items():
        total.accounted[Origin(source, tick, step)] += sum([seen.is_final for seen in group])
        cells = Counter(chain.from_iterable([seen.cells for seen in group]))
        for cell, amount in chain.from_iterable([seen.sums for seen in group]):
            cells[cell] += amount
        total.has_pairs = total.has_pairs or any(map(Pair.of, cells))
        for cell, n in cells.items():
            for slice_name in (OVERALL, *slices):
                total.counts[tick, Key(step, by_candidate, cell, slice_name)] += n
    return total
