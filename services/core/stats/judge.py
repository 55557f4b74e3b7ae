"""Runs every test of a policy on a rollout's evidence."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model.evidence import Evidence, Key
from ..model.policy import OVERALL, Policy
from . import betting
from .background import backgrounds
from .betting import Floats
from .checks import Test, tests_of

CONVINCING = np.log(20)
"""The evidence that clears a check, and that marks one as close to a breach. It is not divided
among the tests, because a bad release is promoted only if the very test that it fails clears."""

POOLED, LIVE = 0, 1
"""At 1% live, a fault that shows only live drowns among all pairs, so both scopes are tested."""

_RARE = 0.01
"""A check that only this share of pairs feeds can breach, but is not waited for."""


class Scores(NamedTuple):
    """How often each outcome came."""

    against: Floats
    """By [scope, first step, test, outcome], from that step on."""
    favouring: Floats
    """By [step, test, outcome]."""


class Scorer:
    """Turns counted cells into the outcomes of a list of tests."""

    def __init__(self, policy: Policy, tests: list[Test]) -> None:
        self._policy = policy
        self._slices = {name: n for n, name in enumerate(policy.slice_names)}
        self._series = list(dict.fromkeys(test.series for test in tests))
        self._rows = {(test.check, test.slice): row for row, test in enumerate(tests)}
        self._slice_of = np.array([self._slices[test.slice] for test in tests], int)
        self._series_of = np.array([self._series.index(test.series) for test in tests], int)
        self._cells: dict[str, int] = {}
        self._weights = np.zeros((3, 0, len(self._series) * 3))

    def score(self, evidence: Evidence, step: int) -> Scores:
        for cell in {key.cell for key in evidence.counts} - self._cells.keys():
            self._learn(cell)
        counts, settled = self._dense(evidence.counts, step), self._dense(evidence.settled, step)
        at_once, once_settled, toward_clear = self._weights
        against = self._by_test(counts @ at_once + settled @ once_settled)
        favouring = self._by_test(settled @ toward_clear)
        for slice_name, background in backgrounds(evidence.counts).items():
            for name in ("errors", "weakening"):
                if (row := self._rows.get((name, slice_name))) is not None:
                    _credit(against[LIVE, :, row], background.at_most)
                    _credit(favouring[LIVE, :, row], background.likely)
                    if name == "errors":
                        _debit(favouring[POOLED, :, row], background.likely)
        against[POOLED] += against[LIVE]  # Until here, it held only what the baseline served.
        return Scores(against[:, ::-1].cumsum(axis=1)[:, ::-1], favouring.sum(axis=0))

    def _learn(self, cell: str) -> None:
        weights = np.zeros((3, len(self._series), 3))
        for n, series in enumerate(self._series):
            if score := series.score(cell, self._policy):
                weights[int(score.must_settle), n, score.toward_breach + 1] = 1
                weights[2, n, score.toward_clear + 1] = 1
        self._cells[cell] = len(self._cells)
        self._weights = np.concatenate([self._weights, weights.reshape(3, 1, -1)], axis=1)

    def _dense(self, counts: dict[Key, int], step: int) -> Floats:
        dense = np.zeros((2, step + 1, len(self._slices), len(self._cells)))
        for (at, by_candidate, cell, name), n in counts.items():
            if at <= step and name in self._slices:
                dense[int(by_candidate), at, self._slices[name], self._cells[cell]] = n
        return dense

    def _by_test(self, flat: Floats) -> Floats:
        by_series = flat.reshape(*flat.shape[:3], len(self._series), 3)
        picked: Floats = by_series[:, :, self._slice_of, self._series_of]
        return picked


class Judge:
    """A policy's tests, each with its share of the budget for false rollbacks."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.tests = tests = list(tests_of(policy))
        self.scorer = Scorer(policy, tests)
        self.overall = np.array([test.slice == OVERALL for test in tests], bool)
        self.critical = np.array(
            [t.slice in policy.critical_slices and t.judges_quality for t in tests], bool
        )
        self.needs_samples = np.array([test.needs_samples for test in tests], bool)
        family = np.where(self.overall, self.overall.sum(), (~self.overall).sum())
        scopes, halves = 2, 2
        self.thresholds: Floats = np.log(family * scopes * halves / policy.false_rollbacks)
        means = np.array([test.highest_mean for test in tests], float)
        self.above, self.below = betting.log_returns(means), betting.log_returns(-means)

    def weigh(self, evidence: Evidence, step: int) -> "Findings":
        """Judge the evidence of a rollout that is now at `step`."""
        return Findings(self, self.scorer.score(evidence, step))


@dataclass(frozen=True)
class Findings:
    judge: Judge
    scores: Scores

    @cached_property
    def suspicion(self) -> Floats:
        """The log of the evidence for a breach, by [scope, test]."""
        return suspicion(self.scores.against, self.judge.above)

    @property
    def worst_breach(self) -> int | None:
        """The test's row."""
        margins = self.suspicion.max(axis=0) - self.judge.thresholds
        return int(margins.argmax()) if margins.max() >= 0 else None

    @property
    def near_breach(self) -> Test | None:
        worst = self.suspicion.max(axis=0)
        return self.judge.tests[worst.argmax()] if worst.max() >= CONVINCING else None

    @property
    def unproven(self) -> list[tuple[Test, int]]:
        """The tests that must still clear before this stage ends, each with its sample size."""
        judge, favouring = self.judge, self.scores.favouring
        counts = np.where(judge.overall[:, None], favouring[-1], favouring.sum(axis=0))
        sizes = counts.sum(axis=-1)
        matters = judge.needs_samples | (sizes > _RARE * sizes[judge.overall].max())
        rows = np.flatnonzero(
            (judge.overall | judge.critical) & matters & ~is_clear(counts, judge.below)
        )
        return [(judge.tests[row], round(sizes[row])) for row in rows]


def _credit(counts: Floats, share: float) -> None:
    """Turn this share of the pairs from ties into pairs in which the baseline did worse."""
    moved = np.minimum(share * counts.sum(axis=-1), counts[..., 1])
    counts += moved[..., None] * [1, -1, 0]


def _debit(counts: Floats, share: float) -> None:
    moved = np.minimum(share * counts.sum(axis=-1), counts[..., 0])
    counts -= moved[..., None] * [1, -1, 0]


def by_first_step(against: Floats, returns: Floats) -> Floats:
    """A fresh gambler joins at each step, with a stake of 1/2, 1/6, 1/12 and so on, summing to 1.

    Without them, a release that turns bad late would hide behind its good start.
    """
    steps = np.arange(1, against.shape[-3] + 1)
    stakes: Floats = -np.log(steps * (steps + 1.0))
    return betting.log_evidence(against, returns) + stakes[:, None]


def suspicion(against: Floats, returns: Floats) -> Floats:
    return betting.log_sum(by_first_step(against, returns), axis=-2)


def is_clear(favouring: Floats, returns: Floats) -> NDArray[np.bool_]:
    wealth = betting.log_evidence(betting.mirrored(favouring), returns)
    clear: NDArray[np.bool_] = wealth >= CONVINCING
    return clear
