"""Everything that a decision about a rollout may depend on."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from ..core.model.audit import Finding
from ..core.model.evidence import Evidence
from ..core.model.policy import Policy
from ..core.model.review import REVIEWED_CHECKS, subject
from ..core.model.slicing import OVERALL
from ..core.model.state import Hold, Rollout
from ..core.stats.judge import Findings
from ..core.stats.outcomes import OutcomeFinding, outcome_findings
from ..core.stats.table import table
from ..core.words import where
from . import incidents
from .monitors import Standing, standing
from .questions import Question, question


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
        if (row := self.findings.worst_breach) is None:
            return None
        if not self.questions:
            return self._paired[row]
        under_review = [question.flips for question in self.questions]
        others = (row for row in self._paired.values() if row not in under_review)
        rows = (*self._harms, *others)
        return next((row for row in rows if row.result == "breach" and not row.observed), None)

    @property
    def bar_to_approval(self) -> str | None:
        """What no approval passes."""
        if breach := self.worst_breach:
            return f"{breach.check} {where(breach.slice)} is breached"
        return next((question.asks for question in self.questions if question.is_breached), None)

    @property
    def table(self) -> tuple[Finding, ...]:
        return (*self._unpaired, *self._harms, *self._paired.values())

    @property
    def grounds(self) -> tuple[Finding, ...]:
        """The rows that a stage waits on, for the audit record."""
        deciding, harms = self.policy.critical_slices | {OVERALL}, self._harms
        return tuple(row for row in self.table if row.slice in deciding or row in harms)

    @cached_property
    def questions(self) -> list[Question]:
        """What review must settle before any user is exposed, the overall checks first.

        Once flips are known to be the rule, a slice that only looks past its limit is asked about
        too, since it would breach later, when review is no longer offered.
        """
        rollout, hold = self.rollout, self.hold
        begun = rollout.reviewed or (hold and hold.kind == "review")
        if not self.policy.review or rollout.canary:
            return []
        if not begun and self.findings.worst_breach is None:
            return []
        return [
            question(self.policy, self.evidence, row, len(self.findings.judge.tests))
            for row in self._paired.values()
            if row.check in REVIEWED_CHECKS
            and not row.observed
            and subject(row.check, row.slice) not in rollout.reviewed
            and (row.result == "breach" or (row.estimate or 0) > row.limit)
        ]

    @property
    def unsettled(self) -> list[Question]:
        return [question for question in self.questions if question.harm.result != "clear"]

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

    @property
    def _harms(self) -> list[Finding]:
        return [question.harm for question in self.questions]

    @cached_property
    def _unpaired(self) -> list[Finding]:
        critical = incidents.critical_findings(self.policy, self.evidence)
        outcomes = [outcome.finding for outcome in self.outcomes]
        return critical + outcomes + [monitor.finding for monitor in self.monitors]

    @cached_property
    def _paired(self) -> dict[int, Finding]:
        return table(self.findings, self.evidence)
