"""How many enforced pairs a breach takes, against the least that any test could need."""

import numpy as np

from .rollout import Bench
from .rows import Row
from .world import Conditions

FLOORS = {0.15: 711, 0.20: 201, 0.30: 77, 0.50: 35, 1.00: 15}
"""By true weakening: roughly ln(tests / alpha) / KL, for a limit of 10%."""
_ENFORCED_PER_SECOND, _LOOKS_PER_FLOOR = 10, 20


def median_pairs(weakening: float, late: bool, runs: int, rng: np.random.Generator) -> float:
    """A late start is halfway through the 5% stage, and halfway through an epoch."""
    stage, begins = (2, 301) if late else (0, 0)
    row = Row("weakening", Conditions(weakening=weakening), True, stage, begins)
    bench = Bench(row, pace=max(FLOORS[weakening] / _ENFORCED_PER_SECOND / _LOOKS_PER_FLOOR, 0.1))
    return float(np.median([bench.run(rng).enforced_pairs for _ in range(runs)]))
