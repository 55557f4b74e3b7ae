"""What a gate run found. A report holds names and numbers, and no row's text."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from .base import FormatVersion, Frozen, Name
from .dataset import Sensitivity, Severity
from .policy import Verdicts

Profile = Literal["full", "smoke"]
Change = Literal["lost", "gained", "same", "unpaired"]

ERROR = "error"
"""In place of a verdict, for a call that failed, timed out or could not be read."""


class Comparison(Frozen):
    """One figure for both releases, on the same `n` rows. None where it has no rows."""

    n: int
    baseline: float | None
    candidate: float | None
    delta: float | None = None
    lower: float | None = None
    upper: float | None = None
    """The delta's paired 95% interval."""


class SliceResult(Frozen):
    slice: str
    critical: bool
    score: Comparison
    lost: int
    gained: int


class Side(Frozen):
    """How one release did."""

    release: Name
    digest: str
    confusion: dict[str, dict[str, int]]
    """Rows by expected verdict, then by actual. Several acceptable verdicts are joined by |."""
    risk_confusion: dict[str, dict[str, int]]
    passed: int
    wrong_severity: int
    """Rows on the right side of enforcing, with a verdict that is not acceptable."""
    errors: int
    flaky: int
    """Rows whose trials disagreed."""
    retries: int
    grader_failures: dict[str, int]
    p50: float | None
    p95: float | None
    """Seconds."""
    cost: float | None


class Flips(Frozen):
    """Between the releases, by what the rows expect."""

    should_enforce: int
    weakened: int
    strengthened: int
    should_allow: int
    freed: int
    overblocked: int


class Gate(Frozen):
    name: str
    passed: bool
    why: str


class JudgeResult(Frozen):
    name: Name
    model: Name
    diagnostic: str | None
    """Why it is not trusted. Then it has no part in any score or gate."""
    score: Comparison
    """The share that it passes, of the rows that it was asked about."""
    errors: dict[str, int]
    """Those of the rows on which it gave no grade, by why. They pass for neither release."""
    unasked: int
    faults: tuple[str, ...]
    """On its fixtures."""


class JudgePin(Frozen):
    grading: str
    fixtures: str
    prompt: str
    model: str | None
    calibration: str | None


class Pins(Frozen):
    """With the two sides' digests, everything that the result depends on."""

    dataset: str
    policy: str
    rules: str
    """The parts of the policy that a gate run reads. A rollout's policy must have the same."""
    graders: dict[str, str]
    judges: dict[str, JudgePin] = {}
    lastgood: str


class Report(Frozen):
    kind: Literal["report"]
    version: FormatVersion = 1
    id: Name
    service: Name
    profile: Profile
    answered_at: datetime
    """When the run began to ask. Grading its answers again does not make them newer."""
    graded_at: datetime
    dataset: str
    pins: Pins
    rows: int
    judged: int
    holdout: int
    """How many of the rows are holdout rows. They count, and are never listed."""
    purged: int = 0
    """Rows of the dataset's version that had been deleted. They are not among `rows`."""
    trials: int
    verdicts: Verdicts | None = None
    baseline: Side | None
    candidate: Side
    scores: dict[str, Comparison]
    """`score`, the share of rows that pass, then those of `accuracy`, `precision`, `recall`,
    `f1` and `risk` that apply."""
    slices: tuple[SliceResult, ...]
    """Worst first."""
    flips: Flips | None
    judges: tuple[JudgeResult, ...] = ()
    mix: dict[str, float]
    """The share of rows in each of the policy's slices."""
    gates: tuple[Gate, ...]
    recommendation: Literal["promote", "hold"]
    why: str
    signature: str = ""


class Outcome(Struct, frozen=True, gc=False):
    """One release on one row: the worst of its trials."""

    actual: str
    """The verdict, or the start of the answer, or ERROR."""
    passed: bool
    score: float | None
    """The number that the verdict was read from, if it was."""
    risk: str | None
    failures: tuple[str, ...]
    """`reference`, the graders and judges that it failed, or what the error was."""
    seconds: float
    cost: float


class RowResult(Struct, frozen=True, gc=False):
    """Never shown for a holdout row. `prompt`, `expected` and `actual` may hold its text."""

    id: str
    prompt: str
    sensitivity: Sensitivity
    severity: Severity
    slices: tuple[str, ...]
    expected: tuple[str, ...]
    expected_risk: str | None
    baseline: Outcome | None
    candidate: Outcome | None
    """None if it was not asked, as in a run that was cut short."""
    change: Change
    weakened: bool
