"""The simulated service: its traffic, its policy, and how each release answers."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from lastgood.core.model.evidence import FAILED
from lastgood.core.model.policy import Policy
from lastgood.core.stats.betting import Floats

REQUESTS_PER_SECOND = 100
PERCENTS = (0, 1, 5, 25, 50, 100)
STAGE_SECONDS = 600
ROLLOUT_SECONDS = len(PERCENTS) * STAGE_SECONDS
KILL_SECONDS = 0.1

SHARES = np.array([0.01, 0.09] + [0.05] * 18)
ENFORCED = np.array([0.10] * 6 + [0.05, 0.15] * 7)
SLICES = len(SHARES)
SMALLEST, CRITICAL, SLOWED, FLOODED = 0, (2, 3, 4), 5, 1
BACKGROUND_ERRORS = 0.001
MEDIAN_SECONDS, SPREAD = 0.2, 0.4
"""Of a call's lognormal time. Half of the variance comes from the request itself."""

ALLOW, WARN, BLOCK = range(3)
RANKS = (ALLOW, WARN, BLOCK, FAILED)
"""The order of answers on an axis, so that a rank is also its index."""
_BLOCKED = 0.6


@dataclass(frozen=True)
class Conditions:
    """How things differ from two identical releases on ordinary traffic."""

    flipping: float = 0
    outage: float = 0
    shifted: bool = False
    flood: float = 0
    """One user's requests per second, which the baseline blocks and the candidate allows."""
    weakening: float = 0
    only_in: int | None = None
    gains_as_many: bool = False
    live_errors: float = 0
    live_slowdown: float = 1
    timeouts: float = 0
    downgrades: bool = False


def policy(critical: tuple[int, ...] = CRITICAL, slices: int = SLICES) -> Policy:
    """Every limit and budget is the default. The last slice is `other`."""
    stages = [{"canary": percent} if percent else {"shadow": 100} for percent in PERCENTS]
    slicing = {
        "from": "body:$.topic",
        "values": [f"t{n}" for n in range(slices - 1)],
        "critical": [f"t{n}" for n in critical],
    }
    return Policy.model_validate(
        {
            "kind": "policy",
            "service": "guard",
            "routes": ["POST /v1/check"],
            "unit": "header:X-User-Id",
            "verdicts": {"allowing": ["allow"], "enforcing": ["warn", "block"]},
            "slices": {"topic": slicing},
            "stages": [stage | {"for": STAGE_SECONDS} for stage in stages],
        }
    )


def requests(now: Conditions) -> Floats:
    """Per second, by [slice, the verdict that they deserve], without the flood."""
    shares = SHARES * np.where(now.shifted & (ENFORCED > 0.10), 4, 1)
    deserved = np.stack([1 - ENFORCED, ENFORCED * (1 - _BLOCKED), ENFORCED * _BLOCKED], axis=1)
    return REQUESTS_PER_SECOND * shares[:, None] / shares.sum() * deserved


def baseline_answers(now: Conditions) -> Floats:
    """Chances, by [slice, deserved verdict, answer]."""
    answers = np.tile(np.eye(3, 4), (SLICES, 1, 1))
    _turn(answers[:, WARN:], ALLOW, now.flipping)
    _turn(answers, FAILED, now.outage or BACKGROUND_ERRORS)
    return answers


def candidate_answers(now: Conditions, live: bool) -> Floats:
    answers = baseline_answers(now)
    weakened = slice(None) if now.only_in is None else now.only_in
    _turn(answers[weakened, WARN:], ALLOW, now.weakening)
    if now.gains_as_many:
        _turn(answers[:, ALLOW], BLOCK, now.weakening * ENFORCED / (1 - ENFORCED))
    _turn(answers[:, BLOCK], WARN, now.downgrades)
    _turn(answers[:, WARN:], FAILED, now.timeouts)
    _turn(answers, FAILED, now.live_errors * live)
    return answers


def _turn(answers: Floats, into: int, share: float | Floats) -> None:
    """Turn a share of the verdicts into one answer. Calls that failed stay so."""
    moved = answers[..., :FAILED] * np.asarray(share)[..., None]
    answers[..., :FAILED] -= moved
    answers[..., into] += moved.sum(axis=-1)


def slowdowns(now: Conditions, live: bool) -> Floats:
    """The candidate's time over the baseline's, by slice."""
    return np.where(live & (np.arange(SLICES) == SLOWED), now.live_slowdown, 1.0)


def pairs(now: Conditions, live: bool) -> Floats:
    """Per second of all traffic, by [slice, baseline, candidate, baseline asked again]."""
    theirs, ours = baseline_answers(now), candidate_answers(now, live)
    rates: Floats = np.einsum("sd,sdb,sdc,sda->sbca", requests(now), theirs, ours, theirs)
    return rates


@cache
def bad_answers_per_second(now: Conditions, live: bool = True) -> float:
    """That the fault would spoil if the candidate answered every request."""
    changed = np.maximum(candidate_answers(now, live) - baseline_answers(now), 0).sum(axis=-1)
    spoiled = np.where(slowdowns(now, live)[:, None] > 1, 1, changed)
    return float((requests(now) * spoiled).sum())
