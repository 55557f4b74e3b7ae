"""Sorts a run's losses, critical failures and some wins into groups that have one cause each."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

from ..core.errors import Unavailable
from ..core.model.dataset import Dataset
from ..core.model.report import Outcome, Report, RowResult
from ..gate.runs import Run
from ..gate.setup import Setup
from . import analyze_suspects as suspects
from .analyze_blind import Blinder, Case
from .analyze_kinds import REFERENCE, Kind, culprit, kind_of

Result = Literal["loss", "win", "both_failed", "failure", "side_effect", "suspect"]
"""A `failure` has no baseline to be compared with. A `suspect` fails only what is in doubt."""

FEWEST_WINS = 20


class Group(Struct, frozen=True):
    failure: str
    layer: str
    owner: str | None
    cases: list[Case]


class Suspect(Struct, frozen=True):
    what: Literal["grader", "reference"]
    grader: str | None
    owner: str | None
    why: str
    rows: int
    """How many rows it fails an answer on. Of a grader's, `cases` may hold only a sample."""
    cases: list[Case]


class Counts(Struct, frozen=True):
    rows: int
    holdout: int
    """They are never listed, and are in no other count but `rows`."""
    unanswered: int
    losses: int
    critical: int
    wins: int
    wins_shown: int
    both_failed: int


class Analysis(Struct, frozen=True):
    run: str
    seed: int
    counts: Counts
    failures: list[Group]
    """The system's."""
    suspects: list[Suspect]

    @property
    def groups(self) -> list[Group | Suspect]:
        return [*self.failures, *self.suspects]

    @property
    def cases(self) -> list[Case]:
        return [case for group in self.groups for case in group.cases]


class Unblinded(Struct, frozen=True, gc=False):
    result: Result
    is_critical: bool
    releases: dict[str, str]
    """By letter."""


class _Doubt(NamedTuple):
    grader: str | None
    why: str


class _Sorted(NamedTuple):
    row: RowResult
    result: Result | None
    is_critical: bool
    kind: Kind | None
    """Of the system's gravest failure."""
    doubts: tuple[_Doubt, ...]


def analyze(
    run: Run, dataset: Dataset, *, seed: int = 0, wins: int | None = None
) -> tuple[Analysis, dict[str, Unblinded]]:
    """The analysis, and its key. By default it shows as many wins as losses, to hide them among."""
    if not (report := run.report):
        raise Unavailable(f"run {run.id} is unfinished; `lastgood gate resume {run.id}` goes on")
    setup, rows = run.setup, {row.id: row for row in dataset.rows if row.partition != "holdout"}
    results = [result for result in run.results() if result.id in rows]
    graders, twins = suspects.graders(setup, report, results), suspects.twins(setup, results, rows)
    sorter = _Sorter(setup, graders, twins, _acted(run, report))
    blinder = Blinder(setup, f"{seed} {report.candidate.digest}")
    found = [one for one in map(sorter.sort, results) if one.result]
    found.sort(key=lambda one: blinder.draw("place", one.row.id))
    tally = Counter(one.result for one in found)
    chosen = _chosen(found, max(tally["loss"], FEWEST_WINS) if wins is None else wins)

    groups: dict[Kind, list[Case]] = defaultdict(list)
    doubts: dict[_Doubt, list[Case]] = defaultdict(
        list, {_Doubt(*it): [] for it in graders.items()}
    )
    key = {}
    with run.answers() as answers:
        for one in chosen:
            case = blinder.case(one.row, rows[one.row.id], answers.to(one.row.id))
            case.twin = twins.get(case.row)
            (groups[one.kind] if one.kind else doubts[one.doubts[0]]).append(case)
            names = {to: setup.releases[side].name for to, side in blinder.order(one.row).items()}
            key[case.row] = Unblinded(one.result or "failure", one.is_critical, names)
    reach = Counter(doubt for one in found for doubt in one.doubts)
    counts = Counts(
        rows=report.rows,
        holdout=report.holdout,
        unanswered=sum(len(suspects.outcomes(it)) < len(setup.releases) for it in results),
        losses=tally["loss"],
        critical=sum(one.is_critical for one in found),
        wins=tally["win"],
        wins_shown=sum(one.result == "win" for one in chosen),
        both_failed=tally["both_failed"],
    )
    failures = [Group(it.failure, it.layer, it.owner, cases) for it, cases in groups.items()]
    failures.sort(key=lambda group: (-len(group.cases), group.failure))
    doubted = [_suspect(setup, it, reach[it], doubts[it]) for it in {**doubts, **reach}]
    doubted.sort(key=lambda suspect: (suspect.what, -suspect.rows, suspect.why))
    return Analysis(run.id, seed, counts, failures, doubted), key


def _chosen(found: list[_Sorted], wins: int) -> list[_Sorted]:
    """A doubtful reference is its own defect, but a few rows are enough to show a grader's."""
    left = defaultdict[_Doubt | None, int](lambda: FEWEST_WINS, {None: wins})

    def takes(one: _Sorted) -> bool:
        if one.is_critical or one.result in ("loss", "failure") or one.row.change == "lost":
            return True
        if one.result == "both_failed":
            return False
        doubt = None if one.result == "win" else one.doubts[0]
        left[doubt] -= 1
        return left[doubt] >= 0 or bool(doubt and not doubt.grader)

    return list(filter(takes, found))


def _suspect(setup: Setup, doubt: _Doubt, rows: int, cases: list[Case]) -> Suspect:
    policy, name = setup.policy, doubt.grader or ""
    spec = policy.graders.get(name) or policy.judges.get(name)
    owner = (spec.owner if spec else None) or policy.owner
    return Suspect("grader" if name else "reference", doubt.grader, owner, doubt.why, rows, cases)


def _acted(run: Run, report: Report) -> set[str]:
    """The rows that had a side effect, which only the stored answers tell."""
    if all(gate.passed for gate in report.gates if gate.name == "critical"):
        return set()
    with run.answers() as answers:
        return {row for row, attempt in answers if attempt.answer.acted}


class _Sorter:
    """Compares the releases on what is not in doubt, so that a broken grader hides no loss."""

    def __init__(
        self, setup: Setup, graders: Mapping[str, str], twins: Mapping[str, str], acted: set[str]
    ) -> None:
        self._setup, self._graders, self._twins, self._acted = setup, graders, twins, acted
        self._critical = {name for name, spec in setup.policy.graders.items() if spec.is_critical}

    def sort(self, row: RowResult) -> _Sorted:
        if row.id in self._acted:
            acted = Kind("side_effect", "tool", self._setup.policy.owner)
            return _Sorted(row, "side_effect", True, acted, ())
        if not row.candidate:
            return _Sorted(row, None, False, None, ())
        failed = row.candidate.failures
        is_critical = bool(self._critical & {*failed} or (failed and row.severity == "critical"))
        named = [failure for outcome in suspects.outcomes(row) for failure in outcome.failures]
        doubts = {failure: doubt for failure in named if (doubt := self._doubt(row, failure))}
        theirs, ours = (self._kind(row, it, doubts) for it in (row.baseline, row.candidate))
        result: Result | None = "suspect" if doubts else None
        if ours:
            is_lost = row.weakened or not theirs
            result = "failure" if not row.baseline else "loss" if is_lost else "both_failed"
        elif theirs and not is_critical:
            result = "win"
        kind = ours or (theirs if result == "win" else None)
        return _Sorted(row, result, is_critical, kind, tuple(dict.fromkeys(doubts.values())))

    def _doubt(self, row: RowResult, failure: str) -> _Doubt | None:
        if (name := culprit(failure)) != failure:
            return _Doubt(name, f"it{failure.removeprefix(name)}")
        if name in self._graders:
            return _Doubt(name, self._graders[name])
        if failure == REFERENCE and row.id in self._twins:
            return _Doubt(None, suspects.CONFLICTING)
        if failure == REFERENCE and suspects.is_contradicted_alike(row):
            return _Doubt(None, suspects.ALIKE)
        return None

    def _kind(
        self, row: RowResult, outcome: Outcome | None, doubts: Mapping[str, _Doubt]
    ) -> Kind | None:
        if not (outcome and (sure := [it for it in outcome.failures if it not in doubts])):
            return None
        gravest = max(sure, key=self._critical.__contains__)
        return kind_of(self._setup, row.expected, outcome, gravest)
