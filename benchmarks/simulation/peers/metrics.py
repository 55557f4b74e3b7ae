"""What a metrics server would hold about one rollout, on a schedule that nothing holds up."""

from functools import cache
from typing import NamedTuple

import numpy as np
from lastgood.core.model.evidence import FAILED
from lastgood.core.stats.betting import Floats

from .. import world
from ..rows import Row
from ..world import ALLOW, BLOCK, PERCENTS, Conditions

SCRAPE_SECONDS = 10
_SCRAPES = [divmod(at, world.STAGE_SECONDS) for at in range(0, world.ROLLOUT_SECONDS, 10)]
_LIVE = np.array([PERCENTS[stage] / 100 for stage, _ in _SCRAPES])

ERRORS, ENFORCED, BLOCKED, LATENCY = range(4)
WORSE = ((ERRORS, 1), (ENFORCED, -1), (ENFORCED, 1), (BLOCKED, -1), (LATENCY, 1))
"""Each metric that is watched, with the direction in which it fails."""


class Scraped(NamedTuple):
    """Sums by [scrape, slice, ...], with the overall slice first."""

    candidate: Floats
    """Of each answer, and last of the log of the time. In shadow, it answers every request."""
    baseline: Floats
    differences: Floats
    """Requests mirrored, those in which the candidate differs, and those in which a repeat does."""


def scrape(row: Row, rng: np.random.Generator) -> Scraped:
    candidate, slowdown, baseline, differing = _expected(row)
    differs = rng.poisson(differing)
    differences = differs @ np.array([[1, 0, 0], [1, 0, 1], [1, 1, 0], [1, 1, 1]], float)
    sums = _answers(candidate, slowdown, rng), _answers(baseline, 0, rng), differences
    return Scraped(*(np.concatenate([x.sum(axis=1, keepdims=True), x], axis=1) for x in sums))


def _answers(expected: Floats, slowdown: Floats | float, rng: np.random.Generator) -> Floats:
    answers = rng.poisson(expected)
    timed = answers[..., :FAILED].sum(axis=-1)
    logs = timed * slowdown + np.sqrt(timed) * rng.normal(0, world.SPREAD, timed.shape)
    return np.concatenate([answers, logs[..., None]], axis=-1)


def rates(sums: Floats, seconds: int) -> tuple[Floats, Floats]:
    """Each interval's requests by slice, and its metrics, which are NaN where there is no data."""
    sums = sums.reshape(-1, seconds // SCRAPE_SECONDS, *sums.shape[1:]).sum(axis=1)
    allow, warn, block, failed, logs = np.moveaxis(sums, -1, 0)
    read = allow + warn + block
    with np.errstate(invalid="ignore"):
        metrics = failed / (read + failed), (warn + block) / read, block / read, logs / read
    return read + failed, np.stack(metrics, axis=-1)


@cache
def usual() -> Floats:
    """By [slice, metric]."""
    answers = _answering(Conditions(), None)
    answers = np.concatenate([answers.sum(axis=0, keepdims=True), answers])
    sums = np.concatenate([answers, np.zeros((len(answers), 1))], axis=-1)
    metrics: Floats = rates(sums[None], SCRAPE_SECONDS)[1][0]
    return metrics


def bad_answers(row: Row, until: Floats) -> Floats:
    """The number expected to be served by these times."""
    per_second = [world.bad_answers_per_second(row.conditions(*at)) for at in _SCRAPES] * _LIVE
    served = np.append(0, per_second.cumsum() * SCRAPE_SECONDS)
    return np.interp(until + world.KILL_SECONDS, np.arange(len(served)) * SCRAPE_SECONDS, served)


@cache
def _expected(row: Row) -> tuple[Floats, Floats, Floats, Floats]:
    moments = [(row.conditions(*at), bool(PERCENTS[at[0]])) for at in _SCRAPES]
    seconds = SCRAPE_SECONDS * np.stack([np.where(_LIVE, _LIVE, 1), 1 - _LIVE])[..., None, None]
    return (
        seconds[0] * np.array([_answering(now, live) for now, live in moments]),
        np.log([world.slowdowns(now, live) for now, live in moments]),
        seconds[1] * np.array([_answering(now, None) for now, _ in moments]),
        SCRAPE_SECONDS * np.array([_differing(now) for now, _ in moments]),
    )


@cache
def _answering(now: Conditions, live: bool | None) -> Floats:
    """Per second, by [slice, answer]: the candidate's, live or not, or else the baseline's."""
    answers = world.pairs(now, bool(live)).sum(axis=(2, 3) if live is None else (1, 3))
    answers[world.FLOODED, BLOCK if live is None else ALLOW] += now.flood
    return answers


@cache
def _differing(now: Conditions) -> Floats:
    """Per second, by [slice, neither differs, the repeat, the candidate, both]."""
    baseline, candidate, again = np.indices((4, 4, 4))
    kinds = 2 * (candidate != baseline) + (again != baseline)
    pairs = world.pairs(now, False)
    pairs[world.FLOODED, BLOCK, ALLOW, BLOCK] += now.flood
    return np.stack([pairs[:, kinds == kind].sum(axis=1) for kind in range(4)], axis=-1)


def first_time(fires: np.ndarray, times: Floats) -> Floats:
    """Over the last axis; infinity if it never does."""
    return np.where(fires.any(axis=-1), times[fires.argmax(axis=-1)], np.inf)
