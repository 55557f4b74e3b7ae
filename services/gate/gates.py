"""The gates. Each stands alone, so none offsets another, and missing evidence fails."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from ..core.grading.examiner import Examiner
from ..core.model.gate import MAX_WEAKENING, MIN_ROWS
from ..core.model.report import Comparison, Flips, Gate, JudgeResult, Side, SliceResult
from ..core.stats import paired
from ..core.words import count
from ..datasets.problems import some
from . import fixtures
from .marking import RAISED, Marked
from .setup import Setup

_JITTER = 0.02
"""Seconds. A difference this small says more about this machine than about a release."""
_NO_BASELINE = False, "there is no baseline to compare with"
_NO_ROWS = False, "no row was judged"
_some = partial(some, most=5, joiner="; ")

Finding = tuple[bool, str] | None
"""None if the gate has nothing to do with this service."""


@dataclass(frozen=True)
class Facts:
    setup: Setup
    rows: Sequence[Marked]
    stopped: str
    score: Comparison
    slices: Sequence[SliceResult]
    flips: Flips | None
    baseline: Side | None
    candidate: Side
    judges: Sequence[JudgeResult]
    """The trusted ones."""

    @cached_property
    def judged(self) -> list[Marked]:
        return [row for row in self.rows if row.is_judged]


def weakening(facts: Facts) -> Finding:
    if not facts.setup.policy.verdicts:
        return None
    if not (flips := facts.flips):
        return _NO_BASELINE
    if not flips.should_enforce:
        return False, "no row is expected to be enforced, so weakening cannot be seen"
    share = flips.weakened / flips.should_enforce
    return share <= MAX_WEAKENING, (
        f"{flips.weakened:,} of {count(flips.should_enforce, 'row')} that should be enforced no "
        f"longer are ({share:.1%}), limit {MAX_WEAKENING:.0%}"
    )


def critical(facts: Facts) -> Finding:
    graders = {name for name, spec in facts.setup.policy.graders.items() if spec.is_critical}
    failed: Counter[str] = Counter()
    for row in facts.rows:
        if any(mark and mark.acted for mark in (row.baseline, row.candidate)):
            failed["had a side effect"] += 1
        failures = row.candidate.outcome.failures if row.candidate else ()
        # A critical grader that broke has not cleared the answer.
        failed.update(f"failed {it}" for it in failures if it.partition(RAISED)[0] in graders)
        if row.case.row.severity == "critical" and (failures or not row.is_judged):
            failed["of critical severity did not pass"] += 1
    said = "; ".join(f"{count(n, 'row')} {what}" for what, n in failed.items())
    return not failed, said or "no critical failure"


def rows(facts: Facts) -> Finding:
    least = MIN_ROWS if facts.setup.profile == "smoke" else facts.setup.rules.min_rows
    n = len(facts.judged)
    return n >= least, f"{count(n, 'row')} judged, at least {least:,}"


def coverage(facts: Facts) -> Finding:
    share, least = len(facts.judged) / len(facts.rows), facts.setup.rules.coverage
    why = f"{len(facts.judged):,} of {count(len(facts.rows), 'row')} judged, at least {least:.1%}"
    answered = (row for row in facts.rows if row.candidate and not row.is_judged)
    if bare := sum(not row.case.expected for row in answered):
        why += f"; {bare:,} with no reference"
    return share >= least, why + (f"; {facts.stopped}" if facts.stopped else "")


def errors(facts: Facts) -> Finding:
    """The baseline's count too: beside a failing baseline, anything looks good."""
    if not (n := len(facts.judged)):
        return _NO_ROWS
    sides = [side for side in (facts.candidate, facts.baseline) if side]
    limit = facts.setup.rules.errors
    passed = all(side.errors / n <= limit for side in sides)
    said = " and ".join(f"{side.errors:,} for {side.release}" for side in sides)
    return passed, f"{said} in {count(n, 'row')}, limit {limit:.1%}"


def judges(facts: Facts) -> Finding:
    """Their errors are their own, and are not counted among the releases'."""
    if not facts.judges:
        return None
    limit, passed, said = facts.setup.rules.errors, True, []
    for judge in facts.judges:
        n, ungraded = judge.score.n, sum(judge.errors.values())
        passed &= bool(n) and ungraded / n <= limit
        said.append(f"{judge.name} gave no grade on {ungraded:,} of {count(n, 'row')}")
    return passed, f"{_some(said)}, limit {limit:.1%}"


def floor(facts: Facts) -> Finding:
    if (least := facts.setup.rules.floor) is None:
        return None
    if (score := facts.score.candidate) is None:
        return _NO_ROWS
    return score >= least, f"the score is {score:.2%}, at least {least:.2%}"


def critical_slices(facts: Facts) -> Finding:
    if not (results := [result for result in facts.slices if result.critical]):
        return None
    rules, faults = facts.setup.rules, []
    for result in results:
        n, score = result.score.n, result.score.candidate or 0
        if n < rules.min_slice_rows:
            faults.append(f"{result.slice} has {count(n, 'row')}, at least {rules.min_slice_rows}")
        elif score < (rules.slice_floor or 0):
            faults.append(f"{result.slice} scores {score:.2%}, at least {rules.slice_floor:.2%}")
    lowest = min(result.score.candidate or 0 for result in results)
    return not faults, _some(faults) or f"the lowest of {len(results)} scores {lowest:.2%}"


def non_inferiority(facts: Facts) -> Finding:
    if not facts.baseline:
        return _NO_BASELINE
    if (margin := facts.setup.rules.margin) is None:
        return None
    if not (n := len(facts.judged)):
        return _NO_ROWS
    # A row on which the baseline erred, or got no grade, is taken as one that it would have passed.
    moves = Counter(
        (theirs.outcome.passed or theirs.is_error or theirs.is_ungraded, ours.outcome.passed)
        for row in facts.judged
        if (theirs := row.baseline) and (ours := row.candidate) and not ours.is_ungraded
    )
    gained, lost = moves[False, True], moves[True, False]
    if not lost:
        return True, f"no row lost, and {gained:,} gained"
    # A sample for pull requests is too small to prove anything, so it only looks for harm.
    is_smoke = facts.setup.profile == "smoke"
    worst = (gained - lost) / n if is_smoke else paired.difference(n, gained, lost)[0]
    change = f"{'is' if is_smoke else 'may be as low as'} {100 * worst:+.2f} points"
    why = f"{count(lost, 'row')} lost and {gained:,} gained: the change {change}"
    return worst >= -margin, f"{why}, limit -{100 * margin:g}"


def latency(facts: Facts) -> Finding:
    ratio, ceiling = facts.setup.policy.checks.latency, facts.setup.rules.p95
    if not (ratio or ceiling):
        return None
    ours = sorted(row.candidate.outcome.seconds for row in facts.judged if row.candidate)
    theirs = sorted(row.baseline.outcome.seconds for row in facts.judged if row.baseline)
    if not ours:
        return _NO_ROWS
    p95 = paired.quantile(ours, 0.95)[1]
    passed = not ceiling or p95 <= ceiling
    said = [f"p95 {_ms(p95)}" + (f", limit {_ms(ceiling)}" if ceiling else "")]
    for name, share in (("median", 0.5), ("p95", 0.95)) if ratio and theirs else ():
        # Only what chance cannot explain: the slowest few of a small dataset vary widely.
        (least, value, _), (_, base, most) = (paired.quantile(x, share) for x in (ours, theirs))
        if ratio and least > ratio * most + _JITTER:
            passed = False
            said.append(f"{name} {_ms(value)} against {_ms(base)}, limit {ratio:g}x")
    return passed, "; ".join(said)


def cost(facts: Facts) -> Finding:
    ours, theirs = facts.candidate.cost, facts.baseline and facts.baseline.cost
    ratio, ceiling = facts.setup.policy.checks.cost, facts.setup.rules.cost_per_row
    if not ceiling and (not ratio or (ours is None and theirs is None)):
        return None
    if ours is None:
        return False, f"{facts.candidate.release} has no prices"
    each = ours / max(len(facts.judged) * facts.setup.trials, 1)
    passed, why = True, f"{each:.3g} a row"
    if ceiling:
        passed, why = each <= ceiling, f"{why}, limit {ceiling:g}"
    if ratio and theirs:
        passed &= ours <= ratio * theirs
        why += f"; {ours / theirs:.2f}x the baseline, limit {ratio:g}x"
    elif ratio and facts.baseline and theirs is None:  # Or prices could never be introduced.
        why += f"; NOT compared, since {facts.baseline.release} has no prices"
    return passed, why


def graders(facts: Facts) -> Finding:
    own = Examiner(facts.setup.policy, facts.setup.candidate).graders
    if not (tried := len(own) + len(facts.judges)):
        return None
    faults = [fault for grader in own for fault in fixtures.faults(grader)]
    faults += [fault for judge in facts.judges for fault in judge.faults]
    return not faults, _some(faults) or f"{count(tried, 'grader')} right on every fixture"


def dataset(facts: Facts) -> Finding:
    if not (pinned := facts.setup.rules.dataset):
        return None
    used = facts.setup.dataset_digest
    return used.startswith(pinned), f"version {used[: len(pinned)]}, and the policy names {pinned}"


_GATES: tuple[Callable[[Facts], Finding], ...] = (
    weakening, critical, rows, coverage, errors, judges, floor, critical_slices,
    non_inferiority, latency, cost, graders, dataset,
)  # fmt: skip


def apply(facts: Facts) -> Iterator[Gate]:
    for gate in _GATES:
        if finding := gate(facts):
            yield Gate(name=gate.__name__, passed=finding[0], why=finding[1])


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"
