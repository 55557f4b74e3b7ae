"""Simulates rollouts under lastgood and its peers' rules, and prints the results as Markdown."""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from . import speed
from .chart import chart
from .report import report
from .study import study


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.simulation", description=__doc__)
    parser.add_argument("--runs", type=_positive, default=1000, help="of each row")
    parser.add_argument("--peer-runs", type=_positive, help="if not as many for the peers")
    parser.add_argument("--seed", type=_positive, default=1)
    parser.add_argument("--processes", type=_positive, default=2)
    parser.add_argument("--chart", type=Path, help="where to write the SVG chart")
    given = parser.parse_args()

    # The arrays are small, so threads in each process would only compete with the others.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(given.processes, multiprocessing.get_context("spawn")) as pool:
        results = study(pool, given.seed, given.runs, given.peer_runs or given.runs)
    print(report(results, speed.measure(np.random.default_rng(given.seed))))
    if given.chart:
        given.chart.write_text(chart(results))


if __name__ == "__main__":
    main()
