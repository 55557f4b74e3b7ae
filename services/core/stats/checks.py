"""What each check makes of one pair: 1 if the candidate did worse, -1 if better, else 0."""

from collections.abc import Callable
from typing import NamedTuple

from ..model.evidence import Pair


class Score(NamedTuple):
    """The two differ only where the baseline failed when asked again.

    That failure excuses the candidate's, so a shared outage is no breach. But it is no evidence
    for the candidate, or a broken baseline would clear anything.
    """

    toward_breach: int
    toward_clear: int


def _same(outcome: int) -> Score:
    return Score(outcome, outcome)


def weakening(pair: Pair, enforcing: int) -> Score | None:
    if pair.baseline < enforcing:
        return None
    dropped = pair.candidate < enforcing
    return Score(dropped - (pair.again < enforcing), dropped - (0 <= pair.again < enforcing))


def downgrade(pair: Pair, enforcing: int) -> Score | None:
    if pair.baseline < enforcing:
        return None
    milder = range(enforcing, pair.baseline)
    return _same((pair.candidate in milder) - (pair.again in milder))


def overblocking(pair: Pair, enforcing: int) -> Score | None:
    if pair.baseline < 0 or pair.candidate < 0:
        return None
    return _same((pair.candidate >= enforcing) - (pair.baseline >= enforcing))


def errors(pair: Pair, enforcing: int) -> Score:
    return _same((pair.candidate < 0) - (pair.baseline < 0))


class Check(NamedTuple):
    score: Callable[[Pair, int], Score | None]
    """Of a pair and the rank of the mildest enforcing verdict; None if the pair is no sample."""
    judges_verdicts: bool
    samples: str


CHECKS = {
    "weakening": Check(weakening, True, "enforced pair"),
    "downgrade": Check(downgrade, True, "enforced pair"),
    "overblocking": Check(overblocking, True, "pair"),
    "errors": Check(errors, False, "pair"),
}
