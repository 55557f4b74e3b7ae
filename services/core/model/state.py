"""What is true of a service now. Routing follows from this and from nothing else."""

from datetime import datetime
from typing import Literal

from .base import FormatVersion, Frozen

Phase = Literal["idle", "shadow", "canary", "promoted", "rolled_back", "aborted"]
HoldKind = Literal[
    "paused",
    "approval",
    "undecided",
    "drill_failed",
    "review",
    "blind",
    "unanswered",
    "model_changed",
]


class Rollout(Frozen):
    id: str
    candidate: str
    baseline: str
    policy: str
    """The digest of the policy that was current at the start."""
    salt: str
    started: datetime
    stage: int = 0
    step: int = 0
    """Rises whenever a stage starts or starts again. Evidence is counted under it."""
    step_started: datetime
    models_since: int = 0
    """The step at which a person last accepted a change of model."""
    report: str | None = None
    """The gate run that let it begin. Without one it is ungated."""
    mix: dict[str, float] = {}
    """That run's share of rows in each slice."""
    reviewed: dict[str, float] = {}
    """The rates of flips that review found harmless, by check and slice."""
    drilled: int | None = None
    """The step in which a drill last passed."""
    canary: float
    """The stage's percent of live users; 0 in shadow."""
    outcome: Literal["promoted", "aborted"] | None = None
    reason: str | None = None


class Hold(Frozen):
    kind: HoldKind
    why: str
    since: datetime

    @property
    def ends_exposure(self) -> bool:
        return self.kind in ("blind", "unanswered")

    @property
    def awaits_approval(self) -> bool:
        return self.kind in ("approval", "undecided", "drill_failed")


class Kill(Frozen):
    id: str
    actor: str
    reason: str
    at: datetime


class Drill(Frozen):
    """A kill that is being rehearsed. Past `until`, whoever began it has died."""

    id: str
    until: datetime


class ServiceState(Frozen):
    """A kill only ever adds to `kills`, so no concurrent write can leave it half done."""

    version: FormatVersion = 1
    service: str
    revision: int = 0
    """Rises with every write, and is never behind the clock, so that it outlives lost data."""
    policy: str
    lineage: tuple[str, ...] = ()
    """The releases that have been stable, oldest first."""
    rollout: Rollout | None = None
    hold: Hold | None = None
    kills: dict[str, Kill] = {}
    pardons: tuple[str, ...] = ()
    """The ids of kills that an operator lifted by retrying the release."""
    drill: Drill | None = None
    unreachable: str | None = None
    """The previous release, while it accepts no connections."""

    @property
    def stable(self) -> str | None:
        return self.stable_without(None)

    @property
    def previous(self) -> str | None:
        """The release that a kill of the stable one would restore."""
        return self.stable_without(self.stable)

    def stable_without(self, release: str | None) -> str | None:
        good = (name for name in reversed(self.lineage) if name not in self.kills)
        return next((name for name in good if name != release), None)

    @property
    def phase(self) -> Phase:
        if not self.rollout:
            return "idle"
        if self.rollout.candidate in self.kills:
            return "rolled_back"
        if self.rollout.outcome:
            return self.rollout.outcome
        if self.rollout.baseline in self.kills:
            return "aborted"
        return "canary" if self.rollout.canary else "shadow"

    @property
    def running(self) -> Rollout | None:
        return self.rollout if self.phase in ("shadow", "canary") else None

    @property
    def percent(self) -> float:
        """The share of live users that the rollout's candidate serves."""
        if self.phase == "promoted":
            return 100
        if not self.running or self.drill or (self.hold and self.hold.ends_exposure):
            return 0
        return self.running.canary

    @property
    def reason(self) -> str | None:
        """Why the latest rollout ended."""
        if not self.rollout or self.running:
            return None
        if kill := self.kills.get(self.rollout.candidate):
            return kill.reason
        return self.rollout.reason or f"its baseline, {self.rollout.baseline}, was killed"

    def but(self, **changes: object) -> "ServiceState":
        return self.model_copy(update=changes)

    def forgotten(self, kills: dict[str, Kill]) -> dict[str, Kill]:
        """Those of the kills that this state neither holds nor has pardoned."""
        return {
            release: kill
            for release, kill in kills.items()
            if release not in self.kills and kill.id not in self.pardons
        }
