"""Adds each batch of observations to its rollout's counts."""

from collections import Counter, defaultdict

import msgspec

from ..core.errors import BadInput
from ..core.model.events import Observations
from ..core.model.evidence import Origin, Pair, Place, Tally
from ..core.model.slicing import OVERALL
from ..core.store import Store
from . import metrics

_decode = msgspec.msgpack.Decoder(Observations).decode


async def count(store: Store, record: bytes) -> None:
    batch = _decode(record)
    if batch.version != 1:
        raise BadInput(f"format version {batch.version} is newer than this lastgood")
    commit = store.ledger.commit(batch.rollout, batch.producer, batch.sequence, tally(batch))
    size = len(batch.observations)
    del batch  # Many records wait for Redis together, and this is most of each one's memory.
    await commit
    metrics.OBSERVATIONS.inc(size)


def tally(batch: Observations) -> Tally:
    """Cells are only sorted into lists here, which leaves the counting itself to C."""
    observations = batch.observations
    alike: defaultdict[tuple[int, int, bool, tuple[str, ...]], list[str]] = defaultdict(list)
    for seen in observations:
        alike[seen.tick, seen.step, seen.by_candidate, seen.slices] += seen.cells
    placed: defaultdict[Place, list[str]] = defaultdict(list)
    for (tick, step, by_candidate, slices), cells in alike.items():
        for name in (OVERALL, *slices):
            placed[tick, step, by_candidate, name] += cells

    total = Tally()
    total.counts.update({place: Counter(cells) for place, cells in placed.items()})
    for seen in [seen for seen in observations if seen.sums]:
        for name in (OVERALL, *seen.slices):
            for cell, amount in seen.sums:
                total.counts[seen.tick, seen.step, seen.by_candidate, name][cell] += amount
    origins = Counter(
        [(seen.source, seen.tick, seen.step) for seen in observations if seen.is_final]
    )
    total.accounted.update({Origin(*origin): n for origin, n in origins.items()})
    total.has_pairs = any(Pair.of(cell) for cells in total.counts.values() for cell in cells)
    return total
