"""The record written together with every decision."""

import math
from datetime import datetime
from typing import Literal

from .base import FormatVersion, Frozen
from .state import HoldKind

Result = Literal["breach", "clear", "undecided"]
Action = Literal[
    "apply", "adopt", "start", "step", "promote", "hold", "pause", "resume", "approve", "abort",
    "kill", "verify", "refuse", "drill", "unreachable", "reachable", "restore", "forget",
    "grant", "revoke", "gate", "review", "calibrate",
]  # fmt: skip


class Finding(Frozen):
    """Where one check stands in one slice. The bounds hold however often they are read."""

    check: str
    quantile: str | None = None
    slice: str
    n: int
    estimate: float | None
    lower: float | None
    upper: float | None
    limit: float
    limit_is_floor: bool = False
    unit: Literal["share", "ratio", "count", "value"] = "share"
    result: Result
    observed: bool = False
    """The policy only observes it: it neither stops nor delays the rollout."""
    live_only: bool = False
    """The figures are for the pairs that the candidate served, since only those show the breach."""

    @property
    def title(self) -> str:
        return " ".join(filter(None, (self.quantile, self.check)))

    def concern(self) -> tuple[bool, bool, float]:
        """Breaches first, then the undecided, each by how near it has come to its limit."""
        sign = -1 if self.limit_is_floor else 1
        value = self.estimate if self.estimate is not None else -sign * math.inf
        bound = self.upper if self.limit_is_floor else self.lower
        # Halfway to its bound, so that neither one odd pair nor a thin slice leads.
        shown = value if bound is None else (value + bound) / 2
        nearness = sign * (shown - self.limit) / (abs(self.limit) or 1)
        return self.result == "breach", self.result == "undecided", nearness


class Decision(Frozen):
    version: FormatVersion = 1
    service: str
    action: Action
    actor: str
    message: str
    release: str | None = None
    rollout: str | None = None
    baseline: str | None = None
    report: str | None = None
    """Of a rollout that starts: what it runs against, and the gate run that let it begin."""
    in_shadow: bool = False
    """Whether a change to a rollout left it in a shadow stage."""
    hold: HoldKind | None = None
    confirmed: bool | None = None
    """Whether the check of a kill, or a drill, found all as it should be."""
    restored_in: float | None = None
    """Milliseconds from a kill to the last gateway's switch."""
    diff: str | None = None
    """The fields of the policy that changed, each on a line that starts with - or +."""
    findings: tuple[Finding, ...] = ()
    epochs: dict[int, dict[str, int]] = {}
    counts: dict[str, tuple[int, int]] = {}
    """The counts behind a breach, in all and settled, and at each epoch: enough to replay it."""
    id: str = ""
    revision: int = 0
    at: datetime | None = None
    """Redis sets the id, revision and time as it stores the record."""
