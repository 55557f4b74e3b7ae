"""Runs every test of a policy on a rollout's evidence."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..model.evidence import QUANTILES, Evidence
from ..model.policy import Policy
from ..model.slicing import OVERALL
from . import betting
from .betting import Flags, Floats
from .checks import Test, tests_of
from .scorer import BASELINE, BASELINE_BAD, CANDIDATE, LIVE, Counted, Scorer, Scores, of_tests

NEAR_A_BREACH = math.log(20)

_FACTORS = np.array([2.5, 5, 10, 20])
_RARE = 0.01
"""A check that only this share of pairs feeds can breach, but is not waited for."""


class Need(NamedTuple):
    """A test that must still clear before the stage ends."""

    test: Test
    samples: float
    more: float
    """How many more it takes if they go on as they have; infinity if it never would."""


class Judge:
    """A policy's tests, each with its share of the budget for false rollbacks."""

    def __init__(self, policy: Policy, reviewed: Mapping[str, float] = {}) -> None:
        self.policy = policy
        self.tests = tests = list(tests_of(policy, reviewed))
        self.scorer = Scorer(policy, tests)
        self.means = np.array([test.highest_mean for test in tests], float)
        self.returns = betting.log_returns(self.means)
        self.overall = np.array([test.slice == OVERALL for test in tests], bool)
        self.binding = np.array([not policy.only_observes(t.check, t.slice) for t in tests], bool)
        critical = np.array(
            [t.slice in policy.critical_slices and t.judges_quality for t in tests], bool
        )
        self.must_clear = (self.overall | critical) & self.binding
        self.needs_samples = np.array([test.needs_samples for test in tests], bool)
        self.between_arms = np.flatnonzero([test.is_of_rare_events for test in tests])
        tails = [1 - QUANTILES.get(test.series.quantile or "", 1) for test in tests]
        self.usual_rates = (self.means + tails)[self.between_arms]

        # Half of the budget is for the overall tests and half for the slices; each has two scopes.
        overall = (self.overall & self.binding).sum() + len(policy.outcomes)
        family = np.maximum(
            np.where(self.overall, overall, (~self.overall & self.binding).sum()), 1
        )
        self.thresholds: Floats = np.log(family * 2 * 2 / policy.false_rollbacks)
        self.outcome_threshold = math.log(max(overall, 1) * 2 / policy.false_rollbacks)
        # Not divided: a bad release is promoted only if the very test that it fails clears.
        self.convincing = -math.log(policy.false_promotions)

    def weigh(self, evidence: Evidence, step: int) -> "Findings":
        """Judge the evidence of a rollout that is now at `step`."""
        return self.weigh_counted(self.scorer.tabulate(evidence, step))

    def weigh_counted(self, counted: Counted) -> "Findings":
        return Findings(self, self.scorer.score(counted))

    def is_clear(self, counts: Floats, mean: Floats) -> Flags:
        return betting.evidence_under(counts, mean) >= self.convincing


@dataclass(frozen=True)
class Findings:
    judge: Judge
    scores: Scores

    @cached_property
    def suspicion(self) -> Floats:
        """The evidence for a breach, by [scope, test]."""
        judge, scores = self.judge, self.scores
        evidence = np.stack(
            [
                betting.evidence_of_all_windows(scope, judge.means, scores.stakes, judge.returns)
                for scope in scores.against
            ]
        )
        rows = judge.between_arms
        both = np.logaddexp(evidence[LIVE, rows], self._between_arms())
        evidence[LIVE, rows] = both - math.log(2)
        return evidence

    def _between_arms(self) -> Floats:
        """Sets what went wrong for the candidate alone, live, against the baseline's live rate.

        A pair can at most double a stake. But while the candidate serves 1%, the baseline's own
        rate is known a hundred times better, and then one rare event is worth far more.
        """
        judge, rows = self.judge, self.judge.between_arms
        arms = of_tests(self.scores.arms, rows)[[CANDIDATE, BASELINE]]
        sizes = arms[..., 0] + arms[..., 1] + arms[..., 2]
        allowed = arms[1, ..., BASELINE_BAD] + judge.means[rows] * sizes[1]
        events = np.stack([arms[0, ..., 2], allowed])
        # The rest have won nothing, and are nearly all.
        worse = np.flatnonzero((events[0] * sizes[1] > events[1] * sizes[0]).any(axis=0))
        evidence = np.full(len(rows), -np.inf)
        if worse.size:
            odds = betting.evidence_of_odds(
                events[..., worse], sizes[..., worse], judge.usual_rates[worse], _FACTORS
            )
            evidence[worse] = betting.log_mean(odds)
        return evidence

    @cached_property
    def _binding_suspicion(self) -> Floats:
        return np.where(self.judge.binding, self.suspicion.max(axis=0), -np.inf)

    @property
    def worst_breach(self) -> int | None:
        """The test's row."""
        margins = self._binding_suspicion - self.judge.thresholds
        return int(margins.argmax()) if margins.max() >= 0 else None

    @property
    def near_breach(self) -> Test | None:
        worst = self._binding_suspicion
        return self.judge.tests[worst.argmax()] if worst.max() >= NEAR_A_BREACH else None

    @property
    def needs(self) -> list[Need]:
        """Overall on this step's evidence, and in critical slices on all evidence so far."""
        judge, favouring = self.judge, self.scores.favouring
        counts = np.where(judge.overall[:, None], favouring[-1], favouring.sum(axis=0))
        sizes = counts.sum(axis=-1)
        matters = judge.needs_samples | (sizes > _RARE * sizes[judge.overall].max(initial=0))
        rows = np.flatnonzero(judge.must_clear & matters)
        return [
            self._need(row, counts[row])
            for row in rows[~judge.is_clear(counts[rows], judge.means[rows])]
        ]

    def _need(self, row: int, counts: Floats) -> Need:
        judge, test = self.judge, self.judge.tests[row]
        # A few healthy pairs are added, so that a handful of samples does not foretell "never".
        likely = counts + 20 * test.healthy_shares
        more = betting.samples_until(
            lambda then: judge.is_clear(then, judge.means[row]), counts, likely / likely.sum()
        )
        return Need(test, counts.sum(), more)
