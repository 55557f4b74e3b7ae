"""Runs everything, on as many processes as it is given, with the same result for one seed."""

from collections import Counter
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from . import sensitivity
from .peers import tuning
from .peers.tuning import Peers
from .rollout import Bench
from .rows import HEALTHY, ROWS, Row


class Summary(NamedTuple):
    rolled_back: float
    promoted: float
    minutes: float
    """The median, until the rollout ended."""
    bad_answers: float
    standard_error: float


@dataclass(frozen=True)
class Study:
    runs: int
    peer_runs: int
    breach_runs: int
    ours: dict[Row, Summary]
    peers: Peers
    pairs_to_a_breach: dict[tuple[float, bool], float]
    """By true weakening, and whether it starts late."""


def summarise(row: Row, runs: int, rng: np.random.Generator) -> Summary:
    bench = Bench(row)
    results = [bench.run(rng) for _ in range(runs)]
    ends, harm = Counter(r.end for r in results), np.array([r.bad_answers for r in results])
    return Summary(
        ends["rolled back"] / runs,
        ends["promoted"] / runs,
        float(np.median([r.seconds for r in results])) / 60,
        float(harm.mean()),
        float(harm.std() / runs**0.5),
    )


def study(pool: Executor, seed: int, runs: int, peer_runs: int) -> Study:
    def rng(*part: int) -> np.random.Generator:
        return np.random.default_rng([seed, *part])

    breach_runs = max(runs // 5, 1)
    kept = [pool.submit(tuning.calibrate, r, peer_runs, rng(0, n)) for n, r in enumerate(HEALTHY)]
    ours = {row: pool.submit(summarise, row, runs, rng(1, n)) for n, row in enumerate(ROWS)}
    limits = np.max([ranges.result() for ranges in kept], axis=0)
    peers = [
        pool.submit(tuning.measure, row, peer_runs, rng(2, n), limits) for n, row in enumerate(ROWS)
    ]
    pairs = {
        case: pool.submit(sensitivity.median_pairs, *case, breach_runs, rng(3, n))
        for n, case in enumerate(product(sensitivity.FLOORS, (False, True)))
    }
    return Study(
        runs,
        peer_runs,
        breach_runs,
        {row: summary.result() for row, summary in ours.items()},
        Peers(np.array([measured.result() for measured in peers])),
        {case: median.result() for case, median in pairs.items()},
    )
