"""Runs every check in every slice of a rollout's evidence."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model.audit import Finding, Result
from ..model.evidence import Evidence, Pair
from ..model.policy import OVERALL, Policy
from . import betting
from .background import backgrounds
from .betting import Floats
from .checks import CHECKS

CONVINCING = np.log(20)
"""The evidence that clears a check, and that marks one as close to a breach. It is not divided
among the tests, because a bad release is promoted only if the very test that it fails clears."""

POOLED, LIVE = 0, 1
"""At 1% live, a fault that shows only live drowns among all pairs, so both scopes are tested."""


class Test(NamedTuple):
    check: str
    slice: str
    limit: float


class Judge:
    """A policy's tests, with their share of its budget for false rollbacks."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.tests = [
            Test(check, name, limit)
            for name in policy.slice_names
            for check, limit in policy.limits(name).items()
        ]
        self.limits = np.array([test.limit for test in self.tests])
        self.overall = np.array([test.slice == OVERALL for test in self.tests])
        self.critical = np.array(
            [
                t.slice in policy.critical_slices and CHECKS[t.check].judges_verdicts
                for t in self.tests
            ]
        )
        family = np.where(self.overall, self.overall.sum(), (~self.overall).sum())
        scopes, halves = 2, 2
        self.thresholds: Floats = np.log(family * scopes * halves / policy.false_rollbacks)
        self.above = betting.log_returns(self.limits)
        self.below = betting.log_returns(-self.limits)
        self._rows = {(test.check, test.slice): row for row, test in enumerate(self.tests)}
        self._enforcing = policy.mildest_enforcing

    def weigh(self, evidence: Evidence, step: int) -> "Findings":
        """Judge the evidence of a rollout that is now at `step`."""
        shape = (2, step + 1, len(self.tests), 3)
        against, favouring = np.zeros(shape), np.zeros(shape)  # First by who served.
        for key, n in evidence.counts.items():
            pair = Pair.of(key.cell)
            if pair is None or key.step > step:
                continue
            settled = evidence.settled.get(key, 0)
            for name, check in CHECKS.items():
                row = self._rows.get((name, key.slice))
                if row is None or (score := check.score(pair, self._enforcing)) is None:
                    continue
                at = int(key.by_candidate), key.step, row
                # A fast failure may be half of an outage whose slow half has not come in yet.
                fair = settled if pair.candidate < 0 and score.toward_breach > 0 else n
                against[*at, score.toward_breach + 1] += fair
                favouring[*at, score.toward_clear + 1] += settled
        for slice_name, background in backgrounds(evidence.counts).items():
            for name in ("errors", "weakening"):
                if (row := self._rows.get((name, slice_name))) is not None:
                    _credit(against[LIVE, :, row], background.at_most)
                    _credit(favouring[LIVE, :, row], background.likely)
                    if name == "errors":
                        _debit(favouring[POOLED, :, row], background.likely)
        against[POOLED] += against[LIVE]
        since_each_step = against[:, ::-1].cumsum(axis=1)[:, ::-1]
        return Findings(self, since_each_step, favouring.sum(axis=0))


@dataclass(frozen=True)
class Findings:
    judge: Judge
    against: Floats
    """Counts by [scope, first step, test, outcome]."""
    favouring: Floats
    """Settled counts by [step, test, outcome]."""

    @property
    def worst_breach(self) -> Finding | None:
        margins = self._suspicion.max(axis=0) - self.judge.thresholds
        return self.table[margins.argmax()] if margins.max() >= 0 else None

    @property
    def near_breach(self) -> Test | None:
        suspicion = self._suspicion.max(axis=0)
        return self.judge.tests[suspicion.argmax()] if suspicion.max() >= CONVINCING else None

    @property
    def unproven(self) -> list[tuple[Test, int]]:
        """The tests that must still clear before this stage ends, each with its sample size."""
        overall = self.judge.overall
        counts = np.where(overall[:, None], self.favouring[-1], self.favouring.sum(axis=0))
        rows = np.flatnonzero(
            (overall | self.judge.critical) & ~_is_clear(counts, self.judge.below)
        )
        return [(self.judge.tests[row], round(counts[row].sum())) for row in rows]

    @cached_property
    def table(self) -> tuple[Finding, ...]:
        """Every test with its bounds. Slow next to the tests, so made only for people to read."""
        judge, rows = self.judge, np.arange(len(self.judge.tests))
        pooled, live = self._suspicion >= judge.thresholds
        breached, live_only = pooled | live, live & ~pooled
        scope = np.where(live_only, LIVE, POOLED)
        against = self.against[scope, :, rows].swapaxes(0, 1)
        favouring = self.favouring.sum(axis=0)
        clear = _is_clear(favouring, judge.below)
        lower = betting.lower_bound(
            lambda limit: _suspicion(against, betting.log_returns(limit)) >= judge.thresholds,
            len(rows),
        )
        upper = -betting.lower_bound(
            lambda limit: _is_clear(favouring, betting.log_returns(limit)), len(rows)
        )
        # A release that turned bad late is reported on the steps that show it.
        first_step = np.where(breached, _by_first_step(against, judge.above).argmax(axis=0), 0)

        def finding(row: int) -> Finding:
            counts, test = against[first_step[row], row], judge.tests[row]
            n = round(counts.sum())
            result: Result = "breach" if breached[row] else "clear" if clear[row] else "undecided"
            if breached[row] and (first_step[row] or live_only[row] or upper[row] < lower[row]):
                upper[row] = 1
            return Finding(
                check=test.check,
                slice=test.slice,
                n=n,
                estimate=round(counts @ betting.OUTCOMES / n, 4) if n else None,
                lower=round(lower[row], 4) if n else None,
                upper=round(upper[row], 4) if n else None,
                limit=test.limit,
                result=result,
                live_only=bool(live_only[row]),
            )

        return tuple(finding(row) for row in range(len(rows)))

    @cached_property
    def _suspicion(self) -> Floats:
        return _suspicion(self.against, self.judge.above)


def _credit(counts: Floats, share: float) -> None:
    """Turn this share of the pairs from ties into pairs in which the baseline did worse."""
    moved = np.minimum(share * counts.sum(axis=-1), counts[..., 1])
    counts += moved[..., None] * [1, -1, 0]


def _debit(counts: Floats, share: float) -> None:
    moved = np.minimum(share * counts.sum(axis=-1), counts[..., 0])
    counts -= moved[..., None] * [1, -1, 0]


def _by_first_step(against: Floats, returns: Floats) -> Floats:
    """A fresh gambler joins at each step, with a stake of 1/2, 1/6, 1/12 and so on, summing to 1.

    Without them, a release that turns bad late would hide behind its good start.
    """
    steps = np.arange(1, against.shape[-3] + 1)
    stakes: Floats = -np.log(steps * (steps + 1.0))
    return betting.log_evidence(against, returns) + stakes[:, None]


def _suspicion(against: Floats, returns: Floats) -> Floats:
    return betting.log_sum(_by_first_step(against, returns), axis=-2)


def _is_clear(favouring: Floats, returns: Floats) -> NDArray[np.bool_]:
    clear: NDArray[np.bool_] = (
        betting.log_evidence(betting.mirrored(favouring), returns) >= CONVINCING
    )
    return clear
