"""How long one look takes with 200 slices, late in a rollout."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from lastgood.core.model.evidence import Epoch, Evidence, Key, Timing
from lastgood.core.stats import epochs
from lastgood.core.stats.betting import Floats
from lastgood.core.stats.judge import Judge

from . import world
from .looks import EPOCH, TICKS_PER_SECOND
from .traffic import Traffic
from .world import PERCENTS, Conditions

SLICES = 200


class Speed(NamedTuple):
    tests: int
    epochs: int
    counts: int
    judging_ms: float
    tabulating_ms: float


def measure(rng: np.random.Generator, repeats: int = 200) -> Speed:
    judge, step = Judge(world.policy(slices=SLICES)), len(PERCENTS) - 1
    evidence = _evidence(judge, rng)
    counted = judge.scorer.tabulate(evidence, step)
    return Speed(
        len(judge.tests),
        len(evidence.epochs),
        len(evidence.counts),
        _median_ms(lambda: judge.weigh_counted(counted).worst_breach, repeats),
        _median_ms(lambda: judge.scorer.tabulate(evidence, step), max(repeats // 10, 1)),
    )


def _evidence(judge: Judge, rng: np.random.Generator) -> Evidence:
    """The world's noisy releases at the end of the last stage, with each slice cut in ten."""
    traffic, scorer = Traffic(Conditions(flipping=0.15)), judge.scorer
    scorer.learn(traffic.cells)
    # A real rollout also has the cells of the ratios that only status reads.
    timings = filter(None, map(Timing.of, traffic.cells))
    ratios = range(len(judge.policy.latency_ratios) + 1)
    scorer.learn([Timing.cell(*timing[:3], passed) for timing in timings for passed in ratios])
    traffic.place(scorer)
    names, cells, cuts = list(scorer.slices), list(scorer.cells), SLICES // world.SLICES

    def draw(seconds: float, percent: float) -> Floats:
        parts = [traffic.draw(rng, seconds / cuts, percent)[:, 1:] for _ in range(cuts)]
        by_slice = np.concatenate(parts, axis=1)
        return np.concatenate([by_slice.sum(axis=1, keepdims=True), by_slice], axis=1)

    def keyed(step: int, counts: Floats) -> dict[Key, int]:
        return {
            Key(step, bool(side), cells[cell], names[name]): int(counts[side, name, cell])
            for side, name, cell in np.argwhere(counts)
        }

    counts: dict[Key, int] = {}
    for step, percent in enumerate(PERCENTS[:-1]):
        counts |= keyed(step, draw(world.STAGE_SECONDS, percent))
    step, per_stage = len(PERCENTS) - 1, world.STAGE_SECONDS * TICKS_PER_SECOND // EPOCH
    running, starts, last = draw(0, 100), {}, (step + 1) * per_stage - 1
    for number in range(step * per_stage + 1, last + 2):
        running += draw(EPOCH / TICKS_PER_SECOND, 100)
        if number <= last and epochs.is_kept(number, last):
            starts[number] = Epoch(step, 0, keyed(step, running))
    counts |= keyed(step, running)
    return Evidence(counts, counts, {}, epochs=starts)


def _median_ms(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return 1000 * float(np.median(times))
