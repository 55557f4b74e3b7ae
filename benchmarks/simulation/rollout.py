"""One rollout, decided by the product's own judge and `advance`."""

import math
from collections import deque
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np
from lastgood.canary.advance import Step, Transition, advance
from lastgood.canary.situation import Situation
from lastgood.core.model.evidence import Evidence, Key, Pair
from lastgood.core.model.slicing import OVERALL
from lastgood.core.model.state import Rollout
from lastgood.core.stats import epochs
from lastgood.core.stats.betting import Floats
from lastgood.core.stats.judge import Findings, Judge
from lastgood.core.stats.scorer import Counted

from . import looks, world
from .looks import EPOCH, TICKS_PER_SECOND
from .rows import Row
from .traffic import Traffic
from .world import PERCENTS, Conditions

SETTLING_SECONDS = 0.5
"""From a request's start until its pair is counted and settled, unless one of its calls is late."""
_START = datetime(2030, 1, 1, tzinfo=UTC)
_STAGE = world.STAGE_SECONDS * TICKS_PER_SECOND


class Result(NamedTuple):
    end: Literal["promoted", "rolled back", "held"]
    seconds: float
    bad_answers: float
    """The number expected in the time that the candidate served, which has the same mean."""
    enforced_pairs: float
    """Counted since the event began."""


class Bench:
    """What all the runs of one row share."""

    def __init__(self, row: Row, pace: float = math.inf) -> None:
        self.row, self.pace = row, pace
        self.judge = Judge(world.policy(row.critical))
        self.traffic = {now: Traffic(now) for now in (Conditions(), row.event)}
        scorer, policy = self.judge.scorer, self.judge.policy
        scorer.learn(cell for traffic in self.traffic.values() for cell in traffic.cells)
        for traffic in self.traffic.values():
            traffic.place(scorer)
        pairs = {n: pair for cell, n in scorer.cells.items() if (pair := Pair.of(cell))}
        self.pairs = list(pairs)
        self.enforced = [n for n, pair in pairs.items() if pair.baseline >= world.WARN]
        # Beyond the findings, `advance` reads only pairs, overall and in the critical slices.
        names = (OVERALL, *sorted(policy.critical_slices))
        self._read = np.ix_([scorer.slices[name] for name in names], self.pairs)
        self._keys = [
            [
                Key(step, by_candidate, pair.cell, name)
                for by_candidate in (False, True)
                for name in names
                for pair in pairs.values()
            ]
            for step in range(len(PERCENTS))
        ]

    def run(self, rng: np.random.Generator) -> Result:
        return _Run(self, rng).finish()

    def keyed(self, counts: Floats) -> dict[Key, int]:
        return {
            key: n
            for step in range(counts.shape[1])
            for key, n in zip(
                self._keys[step],
                counts[:, step][:, *self._read].astype(int).ravel().tolist(),
                strict=True,
            )
            if n
        }


class _Unsettled(NamedTuple):
    until: float
    step: int
    counts: Floats
    late: Floats | float


class _Run:
    """Its clock is that of the requests: a look at a tick takes place `SETTLING_SECONDS` later."""

    def __init__(self, bench: Bench, rng: np.random.Generator) -> None:
        self.bench, self.row, self.rng = bench, bench.row, rng
        scorer = bench.judge.scorer
        self.everything, self.settled = np.zeros(
            (2, 2, len(PERCENTS), len(scorer.slices), len(scorer.cells))
        )
        self.unsettled: deque[_Unsettled] = deque()
        self.epochs: dict[int, Floats] = {}
        self.tick = self.step = self.step_began = 0
        self.bad_answers = self.enforced_pairs = 0.0

    @property
    def seconds(self) -> float:
        """Into the stage."""
        return (self.tick - self.step_began) / TICKS_PER_SECOND

    def finish(self) -> Result:
        suspicious = False
        while True:
            self._serve(self._next_look(suspicious))
            steps = slice(self.step + 1)
            counted = Counted(self.everything[:, steps], self.settled[:, steps], self.epochs)
            findings = self.bench.judge.weigh_counted(counted)
            if findings.worst_breach is not None:
                self._harm(SETTLING_SECONDS + world.KILL_SECONDS)
                return self._result("rolled back")
            suspicious = findings.near_breach is not None
            is_due = self.seconds >= world.STAGE_SECONDS and self.tick % EPOCH == 0
            match self._advance(counted, findings) if is_due else None:
                case None:
                    self._turn_epoch()
                case Step() if self.step + 1 < len(PERCENTS):
                    self.step, self.step_began, self.epochs = self.step + 1, self.tick, {}
                case Step():
                    return self._result("promoted")
                case _:
                    return self._result("held")

    def _next_look(self, suspicious: bool) -> int:
        row, edges = self.row, [self.step_began + _STAGE]
        begins = math.inf
        if self.step == row.stage:
            begins = self.step_began + row.begins * TICKS_PER_SECOND
            edges.append(begins + row.lasts * TICKS_PER_SECOND)
        longest = looks.pace(row, self.step, self.seconds, suspicious)
        if row.is_on(self.step, self.seconds):
            longest = min(longest, self.bench.pace)
        if self.unsettled:
            longest = min(longest, 2)
        look = looks.next_look(self.tick, longest, begins)
        return round(min([look, *(edge for edge in edges if edge > self.tick)]))

    def _serve(self, until: int) -> None:
        seconds = (until - self.tick) / TICKS_PER_SECOND
        traffic = self.bench.traffic[self.row.conditions(self.step, self.seconds)]
        counts = traffic.draw(self.rng, seconds, PERCENTS[self.step])
        self._harm(seconds)
        if self.row.is_on(self.step, self.seconds):
            self.enforced_pairs += counts[:, 0, self.bench.enforced].sum()
        self.tick = until
        prompt = counts * traffic.prompt if traffic.delay else counts
        self.everything[:, self.step] += prompt
        late = counts - prompt if traffic.delay else 0
        due = until + traffic.delay * TICKS_PER_SECOND
        self.unsettled.append(_Unsettled(due, self.step, counts, late))
        while self.unsettled and self.unsettled[0].until <= until:
            oldest = self.unsettled.popleft()
            self.settled[:, oldest.step] += oldest.counts
            self.everything[:, oldest.step] += oldest.late

    def _harm(self, seconds: float) -> None:
        rate = world.bad_answers_per_second(self.row.conditions(self.step, self.seconds))
        self.bad_answers += rate * seconds * PERCENTS[self.step] / 100

    def _turn_epoch(self) -> None:
        """Epochs that fell between two looks keep their numbers, and forfeit their stakes."""
        if self.tick % EPOCH == 0:
            latest = self.tick // EPOCH
            self.epochs = {n: at for n, at in self.epochs.items() if epochs.is_kept(n, latest)}
            self.epochs[latest] = self.bench.judge.scorer.epoch(self.settled[:, self.step])

    def _advance(self, counted: Counted, findings: Findings) -> Transition | None:
        bench = self.bench
        eligible = self.settled[:, :, 0, bench.pairs].sum(axis=(0, 2))
        for waiting in self.unsettled:
            eligible[waiting.step] += waiting.counts[:, 0, bench.pairs].sum()
        counts = bench.keyed(counted.everything)
        settled = bench.keyed(counted.settled) if self.unsettled else counts
        evidence = Evidence(counts, settled, dict(enumerate(map(int, eligible))))
        now = _START + timedelta(seconds=self.tick / TICKS_PER_SECOND)
        rollout = Rollout(
            **dict.fromkeys(("id", "candidate", "baseline", "policy", "salt"), "simulated"),
            started=_START,
            step_started=now - timedelta(seconds=self.seconds),
            stage=self.step,
            step=self.step,
            drilled=self.step,
            canary=PERCENTS[self.step],
        )
        return advance(Situation(bench.judge.policy, rollout, None, evidence, findings, now))

    def _result(self, end: Literal["promoted", "rolled back", "held"]) -> Result:
        return Result(end, self.tick / TICKS_PER_SECOND, self.bad_answers, self.enforced_pairs)
