"""Everything that a run is about, fixed when it begins."""

from datetime import datetime
from functools import cached_property
from typing import Any

from ..core.model.base import FormatVersion, Frozen
from ..core.model.gate import GateRules
from ..core.model.judges import Judge
from ..core.model.manifest import Release, digest
from ..core.model.policy import Policy
from ..core.model.report import Profile

BASELINE, CANDIDATE = 0, 1

_READ_BY_A_RUN = {
    **dict.fromkeys(("routes", "protocol", "verdicts", "slices", "graders", "timeout"), True),
    "checks": {"latency", "cost"},
    "gate": set(GateRules.model_fields) - {"required", "max_age", "concurrency", "max_spend"},
}


class Subject(Frozen):
    policy: Policy
    baseline: Release | None
    candidate: Release
    judges: dict[str, Judge] = {}
    """Of the policy's judges, those that take part. A rollout needs a report with them all."""

    def but(self, **changes: Any) -> "Subject":
        return Subject(**{name: getattr(self, name) for name in Subject.model_fields} | changes)

    @cached_property
    def rules(self) -> GateRules:
        return self.policy.gate or GateRules()

    @cached_property
    def releases(self) -> dict[int, Release]:
        return ({BASELINE: self.baseline} if self.baseline else {}) | {CANDIDATE: self.candidate}


class Setup(Subject):
    version: FormatVersion = 1
    dataset: str
    dataset_digest: str
    profile: Profile
    trials: int
    answered_at: datetime
    diagnostic: dict[str, str] = {}
    """The judges that are not trusted, each with why."""

    @cached_property
    def key(self) -> str:
        """Two runs with the same key ask the same questions, so one can finish the other."""
        return digest(self, exclude={"answered_at"})


def rules_digest(policy: Policy) -> str:
    """New stages or alerts do not outdate a report, and a new limit or grader does."""
    # Parts that were left out and parts that were left empty must come to the same.
    filled = policy.model_copy(update={"checks": policy.checks, "gate": policy.gate or GateRules()})
    return digest(filled, include=_READ_BY_A_RUN)
