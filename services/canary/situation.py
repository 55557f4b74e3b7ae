"""Everything that a decision about a rollout may depend on."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from ..core.model.audit import Finding
from ..core.model.evidence import Evidence
from ..core.model.policy import Policy
from ..core.model.state import Hold, Rollout
from ..core.stats.judge import Findings
from ..core.stats.outcomes import OutcomeFinding, outcome_findings
from ..core.stats.table import table
from . import incidents
from .monitors import Standing, standing


@dataclass(frozen=True)
class Situation:
    policy: Policy
    rollout: Rollout
    hold: Hold | None
    evidence: Evidence
    findings: Findings
    now: datetime
    ended: bool = False

    @property
    def seconds_left(self) -> float:
        elapsed = (self.now - self.rollout.step_started).total_seconds()
        return self.policy.stages[self.rollout.stage].duration - elapsed

    @property
    def worst_breach(self) -> Finding | None:
        for finding in self._unpaired:
            if finding.result == "breach" and not finding.observed:
                return finding
        row = self.findings.worst_breach
        return None if row is None else self._paired[row]

    @property
    def table(self) -> tuple[Finding, ...]:
        return (*self._unpaired, *self._paired.values())

    @cached_property
    def outcomes(self) -> list[OutcomeFinding]:
        return outcome_findings(self.findings.judge, self.evidence)

    @cached_property
    def monitors(self) -> list[Standing]:
        began = self.rollout.step_started.timestamp()
        now = None if self.ended else self.now.timestamp()
        return [
            standing(self.policy, name, self.evidence.readings.get(name), began, now)
            for name in self.policy.monitors
        ]

    @cached_property
    def _unpaired(self) -> list[Finding]:
        critical = incidents.critical_findings(self.policy, self.evidence)
        outcomes = [outcome.finding for outcome in self.outcomes]
        return critical + outcomes + [monitor.finding for monitor in self.monitors]

    @cached_property
    def _paired(self) -> dict[int, Finding]:
        return table(self.findings, self.evidence)
