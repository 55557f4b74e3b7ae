"""A service's versions and past rollouts, as they are listed."""

from datetime import datetime
from typing import Literal

from .base import Frozen

Fate = Literal[
    "stable", "previous", "rolling_out", "superseded", "rolled_back", "aborted", "never_rolled_out"
]
Ending = Literal["running", "promoted", "rolled_back", "aborted", "unknown"]
"""`unknown` if Redis lost the record of it."""


class Accuracy(Frozen):
    """From the latest report on the release or, without one, the latest that had it as baseline."""

    figure: Literal["accuracy", "score"]
    """`score` where the rows have no references."""
    value: float
    rows: int
    dataset: str
    dataset_digest: str
    run: str
    as_baseline: bool


class Version(Frozen):
    release: str
    digest: str
    registered: datetime | None
    registered_by: str | None
    origin: Literal["initial", "edited", "refined"]
    derived_from: str | None
    accuracy: Accuracy | None
    fate: Fate
    why: str | None
    bring_back: str | None
    """The command that makes it the candidate."""


class Versions(Frozen):
    service: str
    versions: tuple[Version, ...]
    """In order of registration."""
    models: tuple[str, ...]
    """The manifests that the policy's judges name."""
    needs_gate: bool
    """Whether a rollout needs a passing gate run against the stable release."""


class PastRollout(Frozen):
    id: str
    candidate: str
    baseline: str | None
    began: datetime
    ended: datetime | None
    outcome: Ending
    reason: str | None
    gated: bool
    report: str | None


class Rollouts(Frozen):
    rollouts: tuple[PastRollout, ...]
    """Newest first."""
    total: int
    next: str | None
    """Pass it as `before` for the next page."""
