"""Forecasts a rollout by running its own tests on the counts that are to be expected."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.model.evidence import FAILED, Evidence, Key, Pair
from ..core.model.plan import Fate, Harm, Plan, StagePlan, Workload
from ..core.model.policy import Policy, Stage
from ..core.model.slicing import OTHER, OVERALL
from ..core.stats import betting
from ..core.stats.judge import Findings, Judge
from ..core.words import count, duration, percent, where
from .waiting import MIN_LIVE_PAIRS


class _Fault(NamedTuple):
    name: str
    slice: str = OVERALL
    weakening: float = 0
    live_errors: float = 0


def plan(policy: Policy, workload: Workload, calls_per_minute: float, priced: bool = True) -> Plan:
    """Unless the releases are `priced`, nothing waits for the cost check."""
    return _Planner(policy, workload, calls_per_minute / 60, priced).plan()


def _would_pass(findings: Findings) -> bool:
    """Times and graders have no expected counts here, and are left to the stage's planned time."""
    return not findings.near_breach and not any(need.samples for need in findings.needs)


class _Planner:
    def __init__(
        self, policy: Policy, workload: Workload, calls_per_second: float, priced: bool
    ) -> None:
        self._priced = priced
        self._policy, self._load, self._judge = policy, workload, Judge(policy)
        self._enforced = workload.enforced if policy.verdicts else 0
        self._most_pairs = calls_per_second / (1 + self._enforced)
        self._pairs_to_clear = [self._pairs_needed(row) for row in range(len(self._judge.tests))]

    def plan(self) -> Plan:
        stages = tuple(self._stages())
        # A stage that cannot end is followed until it asks a person.
        times = [
            planned.seconds if planned.seconds is not None else stage.duration + stage.deadline
            for planned, stage in zip(stages, self._policy.stages, strict=True)
        ]
        pairs = sum(self._pair_rate(s) * t for s, t in zip(self._policy.stages, times, strict=True))
        thin = dict.fromkeys(
            test.slice
            for test, needed in zip(self._judge.tests, self._pairs_to_clear, strict=True)
            if test.judges_quality and needed > pairs * 1.001 and self._is_expected(test.slice)
        )
        total = None if any(stage.seconds is None for stage in stages) else sum(times)
        harms = tuple(self._harm(fault, times) for fault in self._faults())
        return Plan(
            workload=self._load,
            stages=stages,
            seconds_to_promote=total,
            harms=harms,
            undecidable=tuple(thin),
            message="\n".join(self._lines(stages, total, harms, list(thin))),
        )

    def _share(self, slice_name: str) -> float:
        if slice_name == OVERALL:
            return 1
        if self._load.shares:
            return self._load.shares.get(slice_name, 0)
        return 1 / len(self._policy.slices[slice_name.partition("=")[0]].listed)

    def _is_expected(self, slice_name: str) -> bool:
        """An `other` that gets no traffic is a complete list of values, and no gap."""
        return not slice_name.endswith(f"={OTHER}") or bool(self._load.shares.get(slice_name))

    def _pair_rate(self, stage: Stage) -> float:
        return min(self._load.rate * (stage.shadow or 100) / 100, self._most_pairs)

    def _pairs_needed(self, row: int) -> float:
        """Of all traffic, for a release that is the same as its baseline to clear this test."""
        judge, test = self._judge, self._judge.tests[row]
        if not (test.needs_samples or (test.check == "cost" and self._priced)):
            return 0
        share = self._share(test.slice) * (self._enforced if test.sample == "enforced pair" else 1)
        if spec := self._policy.judges.get(test.check):  # A pair takes two of its calls.
            afforded = spec.budget.calls_per_minute / 60 / 2
            share *= min(spec.sample, afforded / min(self._load.rate, self._most_pairs))
        samples = betting.samples_until(
            lambda counts: judge.is_clear(counts, judge.means[row]),
            np.zeros(3),
            test.healthy_shares,
        )
        return samples / share if share else math.inf

    def _stages(self) -> Iterator[StagePlan]:
        judge, earlier = self._judge, 0.0
        for n, stage in enumerate(self._policy.stages):
            rate, waits = self._pair_rate(stage), {"its time": stage.duration}
            for row in np.flatnonzero(judge.must_clear):
                test, needed = judge.tests[row], self._pairs_to_clear[row]
                needed -= 0 if test.slice == OVERALL else earlier
                subject = f"{test.check} {where(test.slice)}"
                waits[subject] = max(needed / rate, waits.get(subject, 0))
            if stage.canary:
                waits["live requests"] = MIN_LIVE_PAIRS / (self._load.rate * stage.canary / 100)
            longest = max(waits, key=waits.__getitem__)
            seconds = waits[longest]
            earlier += rate * seconds if seconds < math.inf else 0
            overdue = seconds > stage.duration + stage.deadline
            yield StagePlan(
                stage=str(stage),
                seconds=round(seconds, 1) if seconds < math.inf else None,
                waits_on=longest,
                asks_a_person=overdue or bool(self._policy.needs_approval_after(n)),
            )

    def _faults(self) -> Iterator[_Fault]:
        if self._policy.verdicts:
            yield _Fault("drops half of what is enforced", weakening=0.5)
            slices = [
                s for s in self._policy.slice_names[1:] if self._is_expected(s) and self._share(s)
            ]
            if smallest := min(slices, key=self._share, default=None):
                yield _Fault(f"drops half of it in {smallest} alone", smallest, weakening=0.5)
        yield _Fault("fails 5% of live requests", live_errors=0.05)

    def _harm(self, fault: _Fault, times: list[float]) -> Harm:
        """Follows the release stage by stage. One that a stage cannot clear stays in it."""
        spent: list[float] = []
        fate: Fate = "promoted"
        for stage, planned in zip(self._policy.stages, times, strict=True):
            longest = max(planned, stage.duration + stage.deadline)
            passes = _would_pass(self._findings(fault, [*spent, planned]))
            stays = planned if passes else longest
            caught = self._time_to_breach(fault, spent, stays)
            spent.append(min(caught, stays))
            if caught <= stays or not (passes or _would_pass(self._findings(fault, spent))):
                fate = "rolled back" if caught <= stays else "held for a person"
                break
        stages = self._policy.stages[: len(spent)]
        served = sum(t * (stage.canary or 0) / 100 for t, stage in zip(spent, stages, strict=True))
        return Harm(
            fault=fault.name,
            fate=fate,
            stage=str(stages[-1]),
            seconds=round(sum(spent), 1),
            requests_exposed=round(served * self._load.rate),
        )

    def _time_to_breach(self, fault: _Fault, earlier: list[float], longest: float) -> float:
        """Into the stage; infinity if there is none by `longest`."""
        moments = (np.geomspace(1e-5, 1, 500) * longest).tolist()
        first = bisect_left(
            moments,
            True,
            key=lambda t: self._findings(fault, [*earlier, t]).worst_breach is not None,
        )
        return float(moments[first]) if first < len(moments) else math.inf

    def _findings(self, fault: _Fault, times: list[float]) -> Findings:
        counts = self._expected(fault, times)
        return self._judge.weigh(Evidence(counts, counts, {}), len(times) - 1)

    def _expected(self, fault: _Fault, times: list[float]) -> dict[Key, int]:
        counts: Counter[Key] = Counter()
        block, enforced = self._policy.mildest_enforcing, self._enforced
        share = self._share(fault.slice)
        for step, (seconds, stage) in enumerate(zip(times, self._policy.stages, strict=False)):
            live = (stage.canary or 0) / 100
            for by_candidate, part in ((True, live), (False, 1 - live)):
                pairs = self._pair_rate(stage) * seconds * part
                failing = fault.live_errors * by_candidate
                for name in {OVERALL, fault.slice}:
                    size, affected = (pairs, share) if name == OVERALL else (pairs * share, 1)
                    dropped = enforced * fault.weakening * affected
                    for pair, chance in (
                        (Pair(block, 0, block), dropped),
                        (Pair(block, block, block), enforced - dropped),
                        (Pair(0, FAILED), (1 - enforced) * failing),
                        (Pair(0, 0), (1 - enforced) * (1 - failing)),
                    ):
                        counts[Key(step, by_candidate, pair.cell, name)] += round(size * chance)
        return counts

    def _lines(
        self,
        stages: tuple[StagePlan, ...],
        total: float | None,
        harms: tuple[Harm, ...],
        thin: list[str],
    ) -> Iterator[str]:
        enforced = f", {percent(self._enforced)} of them enforced" if self._enforced else ""
        even = ", and slices of equal size" if self._policy.slices and not self._load.shares else ""
        yield f"At {self._load.rate:,.4g} requests a second{enforced}{even}:"
        yield (
            f"A good release is promoted in about {duration(total)}."
            if total
            else "No release is promoted without a person."
        )
        for stage in stages:
            takes = "never ends" if stage.seconds is None else duration(stage.seconds)
            person = ", and asks a person" * stage.asks_a_person
            yield f"  {stage.stage}: {takes}, waiting on {stage.waits_on}{person}"
        for harm in harms:
            fate = "is PROMOTED" if harm.fate == "promoted" else f"is {harm.fate} in {harm.stage}"
            served = count(harm.requests_exposed, "live request")
            yield f"One that {harm.fault} {fate}, after {served}."
        if thin:
            more = f" and {len(thin) - 10} more" * (len(thin) > 10)
            yield f"Too thin to be decided: {', '.join(thin[:10])}{more}."
