"""Adds each batch of observations to its rollout's counts."""

from collections import Counter, defaultdict

import msgspec

from ..core.errors import BadInput
from ..core.model.events import Observations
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
    # Like is gathered with like, in plain tuples, before anything is multiplied out over slices.
    observations = batch.observations
    alike = Counter([(o.tick, o.step, o.by_candidate, o.slices, o.cells) for o in observations])
    amounts: defaultdict[tuple[int, int, bool, tuple[str, ...], str], int] = defaultdict(int)
    for (tick, step, by_candidate, slices, cells), n in alike.items():
        for cell in cells:
            amounts[tick, step, by_candidate, slices, cell] += n
    for seen in observations:
        for cell, amount in seen.sums:
            amounts[seen.tick, seen.step, seen.by_candidate, seen.slices, cell] += amount
    counts: defaultdict[tuple[int, int, bool, str, str], int] = defaultdict(int)
    for (tick, step, by_candidate, slices, cell), n in amounts.items():
        for slice_name in (OVERALL, *slices):
            counts[tick, step, by_candidate, cell, slice_name] += n
    origins = Counter([(o.source, o.tick, o.step) for o in observations if o.is_final])
    return Tally(
        accounted=Counter({Origin(*origin): n for origin, n in origins.items()}),
        counts=Counter({(key[0], Key(*key[1:])): n for key, n in counts.items()}),
        has_pairs=any(Pair.of(key[4]) for key in amounts),
    )
