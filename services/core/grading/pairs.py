"""What a pair of answers shows: the cells that it is counted in."""

import math
import random
import re
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from ..model import evidence
from ..model.evidence import NOT_ASKED, Pair, Weight, scored
from ..model.policy import Policy
from ..protocols.apis import speaks_llm
from . import billing
from .examiner import Examiner, Reading
from .graders import Sample
from .pace import SLACK, MirrorDelay, Pace
from .weight import UnitCap

_MAX_MODELS = 20


class Trial(Struct, frozen=True, gc=False):
    """One request, and each answer that it got."""

    body: bytes
    by_candidate: bool
    slices: tuple[str, ...]
    baseline: Reading
    candidate: Reading
    again: Reading | None
    weight: int = Weight.FULL


class Grades(NamedTuple):
    """The names of the graders that each side failed."""

    baseline: frozenset[str] = frozenset()
    candidate: frozenset[str] = frozenset()


class PairGrader:
    def __init__(self, policy: Policy, baseline: Examiner, candidate: Examiner) -> None:
        self._policy, self._baseline, self._candidate = policy, baseline, candidate
        self._enforcing = policy.mildest_enforcing
        self._always_again = any(spec.needs_baseline for spec in policy.graders.values())
        self._compares_tools = any(policy.limits(s).get("tools") for s in policy.slice_names)
        ratios = policy.latency_ratios
        self._paces = (Pace("latency", ratios), Pace("first_token", ratios)) if ratios else None
        prices = [p for side in (baseline, candidate) if (p := side.release.manifest.prices)]
        self._cost_limits = policy.limits_of("cost") if len(prices) == 2 else ()
        ceilings = (price.of(billing.LONG_ANSWER, billing.LONG_ANSWER) for price in prices)
        self._ceiling = policy.cost_ceiling or max(ceilings, default=0) or 1
        self._is_llm = speaks_llm(policy)
        self._delay = MirrorDelay()
        self._cap = UnitCap(policy.unit_cap)
        self._models: set[str] = set()

    def weigh(self, unit: str, baseline: Reading, now: float) -> int:
        return self._cap.weigh(unit, baseline.rank >= self._enforcing, now)

    def needs_again(self, baseline: Reading, weight: int, shows_delay: bool, ended: float) -> bool:
        """Whether to ask the baseline a second time. The candidate has no say in this."""
        if baseline.rank < 0 or baseline.reply is None:
            return False
        enforces = baseline.rank >= self._enforcing and not weight & Weight.PAST_ENFORCED
        has_noise = self._always_again or (self._compares_tools and bool(baseline.reply.tool_calls))
        needed = enforces or (has_noise and not weight & Weight.PAST_ANY)
        if self._paces and shows_delay:
            return self._delay.measures(ended - baseline.answer.seconds, ended, anyway=needed)
        return needed

    def critical(self, body: bytes, candidate: Reading) -> list[str]:
        """The critical graders that this answer fails by itself, with no pair to wait for."""
        graders = [grader for grader in self._candidate.graders if grader.spec.is_critical]
        if reply := candidate.reply:
            samples = [Sample(body, choice) for choice in (reply, *reply.alternatives)]
        elif candidate.fragment:
            graders = [g for g in graders if g.spec.reads_fragments]
            samples = [Sample(body, candidate.fragment)]
        else:
            return []
        return [grader.name for grader in graders if any(map(grader.fails, samples))]

    def grades(self, trial: Trial) -> Grades:
        """Runs users' own code, if the policy has any. Repeats nothing that `critical` did."""
        ours, theirs = trial.candidate.reply, trial.baseline.reply
        if not (ours and theirs):
            return Grades()
        again = (trial.again and trial.again.reply) or theirs
        candidate, baseline = Sample(trial.body, ours, theirs), Sample(trial.body, theirs)
        repeat = Sample(trial.body, again, theirs)
        return Grades(
            frozenset(
                g.name
                for g in self._baseline.graders
                if not g.spec.is_critical and g.fails(repeat if g.spec.needs_baseline else baseline)
            ),
            frozenset(
                g.name
                for g in self._candidate.graders
                if (g.spec.needs_baseline or not g.spec.is_critical) and g.fails(candidate)
            ),
        )

    def cells(self, trial: Trial, grades: Grades) -> list[str]:
        baseline, candidate, again = trial.baseline, trial.candidate, trial.again
        repeated = again.rank if again and baseline.rank >= self._enforcing else NOT_ASKED
        cells = [Pair(baseline.rank, candidate.rank, repeated, trial.weight).cell]
        weighs = not trial.weight & Weight.PAST_ANY
        if baseline.reply and candidate.reply:
            for name, spec in self._policy.graders.items():
                if weighs and not spec.is_critical:
                    cells.append(
                        scored(name, (name in grades.candidate) - (name in grades.baseline))
                    )
                elif spec.is_critical and name in grades.candidate:
                    cells.append(evidence.critical(name))
            if weighs and self._is_llm:
                uses = bool(candidate.reply.tool_calls) - bool(baseline.reply.tool_calls)
                cells += (
                    scored("refusals", candidate.reply.declines - baseline.reply.declines),
                    scored("tool_use", uses),
                )
            if weighs and baseline.reply.tool_calls and again and again.reply:
                tools = baseline.tools
                cells.append(scored("tools", (candidate.tools != tools) - (again.tools != tools)))
        return cells

    def timings(self, trial: Trial, lag: float) -> list[str]:
        """`lag` is how late this process has been running, which inflates what it times."""
        if not self._paces or trial.baseline.rank < 0 or trial.candidate.rank < 0:
            return []
        group, slack = (trial.slices, trial.by_candidate), SLACK + lag
        theirs, ours = trial.baseline.answer, trial.candidate.answer
        if not trial.by_candidate:
            if trial.again and trial.again.rank >= 0:
                self._delay.add(trial.again.answer.seconds - theirs.seconds)
            if self._delay.seconds is None:
                return []
            slack += self._delay.seconds
        cells = self._paces[0].cells(group, theirs.seconds, ours.seconds, slack)
        if theirs.first_token and ours.first_token:
            cells += self._paces[1].cells(group, theirs.first_token, ours.first_token, slack)
        return cells

    def costs(self, trial: Trial) -> tuple[list[str], tuple[tuple[str, int], ...]]:
        """The cells that test the cost, and the sums that estimate it."""
        ours, theirs = trial.candidate.reply, trial.baseline.reply
        if not (self._cost_limits and ours and theirs):
            return [], ()
        estimate = not (ours.tokens and theirs.tokens)
        baseline = self._baseline.cost(trial.body, theirs, estimate=estimate) / self._ceiling
        candidate = self._candidate.cost(trial.body, ours, estimate=estimate) / self._ceiling
        cells = []
        for limit in self._cost_limits:
            # Rounding at random keeps the mean. A runaway counts as several pairs, never as less.
            excess = math.floor(candidate - limit * baseline + random.random())
            sign = (excess > 0) - (excess < 0)
            cells += [scored(f"cost@{limit}", sign)] * min(max(abs(excess), 1), 100)
        return cells, evidence.spent(baseline, candidate)

    def models(self, trial: Trial) -> list[str]:
        """Which model each side says it ran, for the model that it was asked for."""
        cells, requested = [], None
        for side, examiner, reading in (
            ("baseline", self._baseline, trial.baseline),
            ("candidate", self._candidate, trial.candidate),
        ):
            if reading.reply and reading.reply.model:
                if not (asked := examiner.release.manifest.request.set.get("model")):
                    asked = requested = requested or _requested(trial.body)
                cell = _model_cell(side, str(asked)[:1_000], reading.reply.model[-100:])
                if cell in self._models or len(self._models) < _MAX_MODELS:
                    self._models.add(cell)
                    cells.append(cell)
        return cells


@lru_cache(maxsize=256)
def _model_cell(side: str, asked: str, ran: str) -> str:
    digest = sha256(asked.encode()).hexdigest()[:8]
    return evidence.model(side, digest, re.sub(r"[^\w./@:-]", "_", ran))


class _Asks(msgspec.Struct):
    model: Any = None


_read_asks = msgspec.json.Decoder(_Asks).decode


def _requested(body: bytes) -> Any:
    try:
        return _read_asks(body).model
    except (ValueError, RecursionError):
        return None
