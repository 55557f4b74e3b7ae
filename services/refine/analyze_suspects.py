"""Finds the graders and references that may be at fault, where a release seems to be."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import msgspec
import numpy as np

from ..core.grading.examiner import Examiner
from ..core.grading.graders import normalised
from ..core.model.dataset import Row
from ..core.model.report import Outcome, Report, RowResult
from ..datasets.audit.near import NearIndex
from ..datasets.audit.text import prompt_of
from ..gate import fixtures
from ..gate.setup import Subject
from .analyze_kinds import REFERENCE

ALIKE = "both releases contradict it with the same answer"
CONFLICTING = "a near-duplicate row expects the answer that this one rejects"

_NEARLY_ALL, _FEWEST_ROWS = 0.9, 10
_ENOUGH_NEIGHBOURS = 4
_SIMILARITY = 0.9
"""Stricter than an audit's, since a good dataset has close pairs with opposite labels."""


def outcomes(result: RowResult) -> list[Outcome]:
    return [outcome for outcome in (result.baseline, result.candidate) if outcome]


def graders(subject: Subject, report: Report, results: Sequence[RowResult]) -> dict[str, str]:
    """Those whose every grade is in doubt, each with why."""
    tried = Examiner(subject.policy, subject.candidate).graders
    faults = {grader.name: tuple(fixtures.faults(grader)) for grader in tried}
    faults |= {judge.name: judge.faults for judge in report.judges if not judge.diagnostic}
    reasons = {name: list(_wrong(name, found)) for name, found in faults.items()}
    pairs = [(r.baseline, r.candidate) for r in results if r.baseline and r.candidate]
    both = Counter(name for one, other in pairs for name in one.failures if name in other.failures)
    for name in reasons:
        if len(pairs) >= _FEWEST_ROWS and both[name] >= _NEARLY_ALL * len(pairs):
            reasons[name].append(f"it fails both releases on {both[name]:,} of {len(pairs):,} rows")
    return {name: "; ".join(found) for name, found in reasons.items() if found}


def _wrong(name: str, faults: Sequence[str]) -> Iterator[str]:
    """A fixture that is missing or untried fails the gate, but shows nothing wrong with a grade."""
    clauses = (fault.removeprefix(f"{name} ") for fault in faults)
    return (f"it {it}" for it in clauses if it.startswith(("fails ", "passes ", "raised ")))


def is_contradicted_alike(result: RowResult) -> bool:
    answers = list(_rejected(result))
    return len(answers) == 2 and answers[0] == answers[1]


def twins(
    subject: Subject, results: Sequence[RowResult], rows: Mapping[str, Row]
) -> dict[str, str]:
    """For each row whose reference conflicts with a near-duplicate's, the id of that one."""
    if not any(REFERENCE in one.failures for result in results for one in outcomes(result)):
        return {}
    # To name a restricted row as a twin would tell what it says.
    listed = [result for result in results if result.expected and not rows[result.id].is_secret]
    wanted = defaultdict[bytes, set[str]](set)
    for result in listed:
        wanted[_setting(rows[result.id])].update(_rejected(result))
    listed = [
        result
        for result in listed
        if any(_rejected(result)) or wanted[_setting(rows[result.id])] & _accepted(result)
    ]
    if not listed:
        return {}
    index = NearIndex([prompt_of(rows[result.id]) for result in listed], _SIMILARITY)
    places: list[int] = index.places.tolist()
    expecting: dict[tuple[int, bytes, str], RowResult] = {}
    for place, result in zip(places, listed, strict=True):
        for answer in _accepted(result):
            expecting.setdefault((place, _setting(rows[result.id]), answer), result)
    # One changed word rightly changes a free answer, so there only the same words count.
    verdicts = subject.policy.verdicts
    near = _neighbours(index, listed, verdicts.labels) if verdicts else {}
    found = {}
    for place, result in zip(places, listed, strict=True):
        for answer in _rejected(result):
            for other in (place, *sorted(near.get(place, ()))):
                twin = expecting.get((other, _setting(rows[result.id]), answer))
                if twin and not _accepted(twin) & _accepted(result):
                    found[result.id] = twin.id
    return found


def _neighbours(
    index: NearIndex, results: Sequence[RowResult], verdicts: Sequence[str]
) -> dict[int, set[int]]:
    """For each place in the index, a few near it that accept a verdict which it rejected."""
    columns = {normalised(verdict): n for n, verdict in enumerate(verdicts)}
    rejects, accepts = np.zeros((2, index.size, len(verdicts)), bool)
    for place, result in zip(index.places, results, strict=True):
        for table, answers in ((rejects, _rejected(result)), (accepts, _accepted(result))):
            for answer in answers:
                table[place, columns[answer]] = True
    near: dict[int, set[int]] = defaultdict(set)
    for pairs in index.neighbours():
        for left, right in (pairs, pairs[::-1]):
            wanted = (rejects[left] & accepts[right]).any(axis=1)
            for one, other in index.near(left[wanted], right[wanted]):
                near[one].add(other)
                if len(near[one]) >= _ENOUGH_NEIGHBOURS:
                    rejects[one] = False
    return near


def _rejected(result: RowResult) -> Iterator[str]:
    return (normalised(one.actual) for one in outcomes(result) if REFERENCE in one.failures)


def _accepted(result: RowResult) -> set[str]:
    return set(map(normalised, result.expected))


def _setting(row: Row) -> bytes:
    """The same prompt may rightly get another answer in another setting."""
    return msgspec.json.encode((row.task, row.context, row.trace), order="sorted")
