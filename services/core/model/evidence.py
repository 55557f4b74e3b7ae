"""The counts that a rollout is judged on."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from .monitors import Reading
from .review import Count
from .slicing import OVERALL
from .status import Coverage, Exposure

FAILED = -1
"""In place of a verdict's rank: an error, a time-out or an unreadable answer."""
REJECTED = -2
"""The release called the request itself bad, with a 4xx."""
NOT_ASKED = -3

QUANTILES = {"p50": 0.5, "p95": 0.95}


class Weight:
    """Flags for how much the pair's unit had already sent in that minute."""

    FULL = 0
    PAST_ENFORCED = 1
    """No sample of weakening or downgrade."""
    PAST_BREACH = 2
    """It can help to clear overblocking, and not to breach it."""
    PAST_ANY = 4


class Pair(NamedTuple):
    """The ranks of the verdicts that one request got."""

    baseline: int
    candidate: int
    again: int = NOT_ASKED
    """The baseline asked a second time, which shows its own noise."""
    weight: int = Weight.FULL

    @property
    def cell(self) -> str:
        return f"pair:{self.baseline}:{self.candidate}:{self.again}:{self.weight}"

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(cell: str) -> "Pair | None":
        kind, *ranks = cell.split(":")
        return Pair(*map(int, ranks)) if kind == "pair" else None

    @property
    def compared(self) -> bool:
        both_read = self.baseline >= 0 and self.candidate >= 0
        return both_read or self.baseline == self.candidate == REJECTED


class Timing(NamedTuple):
    """A pair's times, against one quantile of the baseline's earlier ones."""

    check: str
    quantile: str
    baseline_slow: bool
    ratios_passed: int
    """How many of the policy's ratios of that quantile the candidate's time exceeded."""

    @staticmethod
    @lru_cache(maxsize=4096)
    def cell(check: str, quantile: str, baseline_slow: bool, ratios_passed: int) -> str:
        return f"time:{check}:{quantile}:{baseline_slow:d}:{ratios_passed}"

    @staticmethod
    def of(cell: str) -> "Timing | None":
        match cell.split(":"):
            case ["time", check, quantile, baseline_slow, ratios_passed]:
                return Timing(check, quantile, baseline_slow == "1", int(ratios_passed))
        return None


@lru_cache(maxsize=1024)
def scored(check: str, outcome: int) -> str:
    return f"score:{check}:{outcome}"


def score_of(cell: str, check: str) -> int | None:
    return next((outcome for outcome in (-1, 0, 1) if cell == scored(check, outcome)), None)


def ungraded(judge: str, why: str = "") -> str:
    """A sampled pair on which a judge gave no grade. With no `why`, the start of all such."""
    return f"ungraded:{judge}:{why}"


def unafforded(judge: str) -> str:
    return f"unafforded:{judge}"


def critical(grader: str) -> str:
    return f"critical:{grader}"


def outcome(name: str, percent: float) -> str:
    return f"outcome:{name}:{percent}"


def outcome_of(cell: str) -> tuple[str, float] | None:
    kind, *parts = cell.split(":")
    return (parts[0], float(parts[1])) if kind == "outcome" else None


def side_effect(side: str) -> str:
    return f"side_effect:{side}"


def model(side: str, asked: str, ran: str) -> str:
    return f"model:{side}:{asked}:{ran}"


def model_of(cell: str) -> list[str] | None:
    return cell.split(":", 3)[1:] if cell.startswith("model:") else None


_SPENT = ("spent:baseline", "spent:candidate")
_MILLIONTHS = 1e6


def spent(*ceilings: float) -> tuple[tuple[str, int], ...]:
    return tuple((cell, round(x * _MILLIONTHS)) for cell, x in zip(_SPENT, ceilings, strict=True))


def skipped(reason: str) -> str:
    return f"skipped:{reason}"


class Key(NamedTuple):
    step: int
    by_candidate: bool
    cell: str
    slice: str

    def __str__(self) -> str:
        return f"{self.step}|{self.by_candidate:d}|{self.cell}|{self.slice}"

    @staticmethod
    @lru_cache(maxsize=1 << 16)
    def parse(text: bytes) -> "Key":
        step, by_candidate, cell, slice_name = text.decode().split("|", 3)
        return Key(int(step), by_candidate == "1", cell, slice_name)


def pairs_in(counts: dict[Key, int], step: int | None = None, *, live_only: bool = False) -> int:
    return sum(
        n
        for key, n in counts.items()
        if key.slice == OVERALL
        and step in (None, key.step)
        and key.by_candidate >= live_only
        and Pair.of(key.cell)
    )


class Origin(NamedTuple):
    """Where and when an exchange began."""

    source: str
    tick: int
    step: int


Place = tuple[int, int, bool, str]
"""A tick, a step, whether the candidate served, and a slice."""


@dataclass
class Tally:
    """Counts on their way to the store, where they are added exactly once."""

    eligible: Counter[Origin] = field(default_factory=Counter)
    accounted: Counter[Origin] = field(default_factory=Counter)
    counts: defaultdict[Place, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """The cells of each place."""
    exposed_requests: int = 0
    exposed_units: set[str] = field(default_factory=set)
    has_pairs: bool = False
    evaluations: int = 0
    """Of a flag. To the watchdog each is a request, whether or not its event ever comes."""

    def skip(
        self, origin: Origin, by_candidate: bool, reason: str, slices: tuple[str, ...]
    ) -> None:
        self.accounted[origin] += 1
        for name in (OVERALL, *slices):
            self.counts[origin.tick, origin.step, by_candidate, name][skipped(reason)] += 1


class Epoch(NamedTuple):
    """One step's settled counts at a moment, from which later evidence can be judged alone."""

    step: int
    at: float
    settled: dict[Key, int]


@dataclass(frozen=True)
class Evidence:
    counts: dict[Key, int]
    settled: dict[Key, int]
    """The part of `counts` from before the oldest unfinished request. Answers that come fast
    differ from those that come late, so only this part is a fair sample of failures."""
    eligible: dict[int, int]
    """By step."""
    in_flight: int = 0
    exposed: Exposure = field(default_factory=Exposure)
    epochs: dict[int, Epoch] = field(default_factory=dict)
    """By number, from 1."""
    readings: dict[str, Reading] = field(default_factory=dict)
    """By monitor."""
    reviews: dict[str, Count] = field(default_factory=dict)
    """By check and slice."""

    @cached_property
    def totals(self) -> Counter[str]:
        """Each cell's count over all traffic."""
        totals: Counter[str] = Counter()
        for key, n in self._by_slice[OVERALL]:
            totals[key.cell] += n
        return totals

    def grading(self, judge: str) -> tuple[int, Counter[str]]:
        """How many pairs the judge graded, and how many it did not, by reason."""
        prefix = ungraded(judge)
        errors = {c.removeprefix(prefix): n for c, n in self.totals.items() if c.startswith(prefix)}
        return sum(self.totals[scored(judge, outcome)] for outcome in (-1, 0, 1)), Counter(errors)

    def spending(self) -> defaultdict[str, list[float]]:
        """By slice, what the baseline and the candidate cost, in ceilings."""
        sums: defaultdict[str, list[float]] = defaultdict(lambda: [0, 0])
        for key, n in self.counts.items():
            if key.cell in _SPENT:
                sums[key.slice][_SPENT.index(key.cell)] += n / _MILLIONTHS
        return sums

    def coverage(self, step: int | None = None) -> Coverage:
        """What became of the eligible requests of one step, or of them all."""
        known = self.fates(step)
        eligible = sum(n for at, n in self.eligible.items() if step in (None, at))
        in_flight = min(self.in_flight, missing := eligible - known.eligible)
        return known.model_copy(
            update={"eligible": eligible, "lost": missing - in_flight, "in_flight": in_flight}
        )

    def fates(
        self, step: int | None, slice_name: str = OVERALL, by_candidate: bool | None = None
    ) -> Coverage:
        """Of the requests that are accounted for. Nobody knows the slices of the rest."""
        compared = failed = 0
        skips: Counter[str] = Counter()
        for key, n in self._by_slice[slice_name]:
            if step not in (None, key.step) or by_candidate not in (None, key.by_candidate):
                continue
            if pair := Pair.of(key.cell):
                compared += n * pair.compared
                failed += n * (not pair.compared)
            elif key.cell.startswith(skipped("")):
                skips[key.cell.removeprefix(skipped(""))] += n
        total = compared + failed + skips.total()
        return Coverage(eligible=total, compared=compared, failed=failed, skipped=dict(skips))

    def in_slice(self, name: str) -> list[tuple[Key, int]]:
        return self._by_slice[name]

    @cached_property
    def _by_slice(self) -> defaultdict[str, list[tuple[Key, int]]]:
        grouped: defaultdict[str, list[tuple[Key, int]]] = defaultdict(list)
        for key, n in self.counts.items():
            grouped[key.slice].append((key, n))
        return grouped
