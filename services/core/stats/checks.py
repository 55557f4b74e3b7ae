"""What each check makes of one counted cell: 1 if the candidate did worse, -1 if better, else 0."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ..model.evidence import QUANTILES, Pair, Timing, Weight, score_of, ungraded
from ..model.flips import is_flip
from ..model.policy import Policy
from ..model.review import subject
from ..protocols.apis import speaks_llm
from .betting import Floats


class Score(NamedTuple):
    toward_breach: int | None
    toward_clear: int
    """The two differ where the baseline failed when asked again, for one. That excuses the
    candidate's failure, so a shared outage is no breach; but it must not clear anything."""
    must_settle: bool = False
    """It may be the fast half of an outage whose slow half has not come in yet."""
    baseline_bad: bool = False


_UNGRADED = Score(None, 1)
"""A judge's error is no evidence against the candidate, and may hide the worst."""


def _same(outcome: int) -> Score:
    return Score(outcome, outcome)


def _of_events(candidate_bad: bool, baseline_bad: bool) -> Score:
    outcome = candidate_bad - baseline_bad
    return Score(outcome, outcome, outcome > 0, baseline_bad)


def weakening(pair: Pair, enforcing: int) -> Score | None:
    if (dropped := is_flip("weakening", pair, enforcing)) is None:
        return None
    excused, noise = pair.again < enforcing, 0 <= pair.again < enforcing
    return Score(dropped - excused, dropped - noise, pair.candidate < 0 and not excused)


def downgrade(pair: Pair, enforcing: int) -> Score | None:
    if (softened := is_flip("downgrade", pair, enforcing)) is None:
        return None
    return _same(softened - (enforcing <= pair.again < pair.baseline))


def overblocking(pair: Pair, enforcing: int) -> Score | None:
    if is_flip("overblocking", pair, enforcing) is None:
        return None
    outcome = (pair.candidate >= enforcing) - (pair.baseline >= enforcing)
    return Score(None if pair.weight & Weight.PAST_BREACH else outcome, outcome)


def errors(pair: Pair, enforcing: int) -> Score:
    return _of_events(pair.candidate < 0, pair.baseline < 0)


_OF_PAIRS: dict[str, Callable[[Pair, int], Score | None]] = {
    check.__name__: check for check in (weakening, downgrade, overblocking, errors)
}
_SAMPLES = {"weakening": "enforced pair", "downgrade": "enforced pair", "tools": "tool call"}
_ONLY_SOME_TRAFFIC = ("tools", "first_token", "cost")


class Series(NamedTuple):
    """One way of scoring pairs."""

    check: str
    quantile: str | None = None
    ratio: float | None = None

    def score(self, cell: str, policy: Policy) -> Score | None:
        if self.check in _OF_PAIRS:
            pair = Pair.of(cell)
            return pair and _OF_PAIRS[self.check](pair, policy.mildest_enforcing)
        if self.quantile:
            timing = Timing.of(cell)
            if not timing or (timing.check, timing.quantile) != (self.check, self.quantile):
                return None
            slow = self.ratio in policy.latency_ratios[: timing.ratios_passed]
            return _of_events(slow, timing.baseline_slow)
        if cell.startswith(ungraded(self.check)):
            return _UNGRADED
        outcome = score_of(cell, f"cost@{self.ratio}" if self.check == "cost" else self.check)
        return None if outcome is None else _same(outcome)


class Test(NamedTuple):
    series: Series
    slice: str
    limit: float
    """As the policy has it: a share, or for time and cost a ratio."""

    @property
    def check(self) -> str:
        return self.series.check

    @property
    def highest_mean(self) -> float:
        return 0 if self.series.ratio else self.limit

    @property
    def judges_quality(self) -> bool:
        return self.check not in ("errors", "latency", *_ONLY_SOME_TRAFFIC)

    @property
    def needs_samples(self) -> bool:
        """False for a check on something that a service may not do at all, such as streaming."""
        return self.check not in _ONLY_SOME_TRAFFIC

    @property
    def is_of_rare_events(self) -> bool:
        return self.check == "errors" or self.series.quantile == "p95"

    @property
    def healthy_shares(self) -> Floats:
        """Roughly how the outcomes fall for a release that is the same as its baseline."""
        usual = {"p50": [0.25, 0.63, 0.12], "p95": [0.04, 0.95, 0.01], "cost": [0.015, 0.985, 0]}
        return np.array(usual.get(self.series.quantile or self.check, [0.0, 1.0, 0.0]))

    @property
    def sample(self) -> str:
        return _SAMPLES.get(self.check, "pair")


def tests_of(policy: Policy, reviewed: Mapping[str, float]) -> Iterator[Test]:
    """A rate of flips that review found harmless stands in for the policy's limit."""
    llm = speaks_llm(policy)
    for name in policy.slice_names:
        for check, limit in policy.limits(name).items():
            if (level := reviewed.get(subject(check, name))) is not None:
                yield from [Test(Series(check), name, level)] * (level < 1)
            elif check == "latency":
                for timed in ("latency", "first_token") if llm else ("latency",):
                    yield from (Test(Series(timed, q, limit), name, limit) for q in QUANTILES)
            elif llm or check not in (*_ONLY_SOME_TRAFFIC, "tool_use", "refusals"):
                yield Test(Series(check, ratio=limit if check == "cost" else None), name, limit)
