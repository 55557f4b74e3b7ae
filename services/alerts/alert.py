"""Which decisions a person must hear of, and what the alert says."""

import shlex
from datetime import datetime
from typing import Literal

from ..core.model.alerts import Event
from ..core.model.audit import Decision, Finding
from ..core.model.base import FormatVersion, Frozen
from ..core.model.evidence import Evidence
from ..core.model.policy import Policy
from ..core.model.slicing import OVERALL
from ..core.model.state import HoldKind, ServiceState
from ..core.model.status import Exposure
from ..core.words import count, figure, limit

_BY_ACTION: dict[str, Event] = {
    "kill": "rollback",
    "promote": "promotion",
    "unreachable": "unreachable",
    "refuse": "refused",
}
_SEVERITY = {"promotion": "info", "test": "info", "waiting": "warning", "unreachable": "warning"}
_VERDICT_CHECKS = ("weakening", "downgrade", "overblocking")


class Alert(Frozen):
    version: FormatVersion = 1
    id: str
    """The decision's. A repeat has the same, and so does the word that it is resolved."""
    event: Event | Literal["test"]
    service: str
    release: str | None = None
    rollout: str | None = None
    hold: HoldKind | None = None
    at: datetime
    resolved_at: datetime | None = None
    message: str
    finding: Finding | None = None
    compared: int = 0
    exposed: Exposure = Exposure()
    ungated: bool = False
    owner: str | None = None
    link: str
    command: str

    @property
    def stands(self) -> bool:
        """Whether it tells of a condition that will end, as opposed to something that happened."""
        return self.event in ("waiting", "blind", "unreachable") and not self.resolved_at

    @property
    def severity(self) -> str:
        return _SEVERITY.get(self.event, "critical")

    @property
    def summary(self) -> str:
        return f"{'Resolved: ' if self.resolved_at else ''}{self.service}: {self.message}"

    @property
    def facts(self) -> dict[str, str]:
        """For a person to read."""
        counts, bound = f"{count(self.compared, 'pair')} compared", "none"
        if found := self.finding:
            estimate = figure(found.estimate, found.unit)
            counts = f"{found.title} is {estimate} on {count(found.n, 'sample')}; {counts}"
            bound = limit(found.limit, found.unit, is_floor=found.limit_is_floor)
        users, requests = self.exposed.users, self.exposed.requests
        return {
            "slice": found.slice if found else OVERALL,
            "counts": counts,
            "limit": bound,
            "exposed": f"{count(users, 'user')}, {count(requests, 'request')}",
            **({"gate": "ungated"} if self.ungated else {}),
            "owner": self.owner or "none named",
            "command": self.command,
        }


def event_of(decision: Decision) -> Event | None:
    if decision.action in ("hold", "restore") and decision.hold:
        return "blind" if decision.hold == "blind" else "waiting"
    if decision.action == "verify" and decision.confirmed is False:
        return "unconfirmed"
    return _BY_ACTION.get(decision.action)


def compose(
    event: Event,
    decision: Decision,
    state: ServiceState,
    policy: Policy,
    evidence: Evidence | None,
    link: str,
) -> Alert:
    assert decision.at
    finding, rollout = _deciding(decision.findings), state.rollout
    check = finding.check if finding and event == "rollback" else ""
    grader = policy.graders.get(check) or policy.judges.get(check)
    return Alert(
        id=decision.id,
        event=event,
        service=decision.service,
        release=decision.release,
        rollout=decision.rollout,
        hold=decision.hold,
        at=decision.at,
        message=one_line(decision.message, 900),
        finding=finding,
        compared=evidence.coverage().compared if evidence else 0,
        exposed=evidence.exposed if evidence else Exposure(),
        ungated=bool(rollout and rollout.id == decision.rollout and not rollout.report),
        owner=(grader and grader.owner) or policy.owner,
        link=link,
        command=shlex.join(["lastgood", *_next_step(event, decision, state, finding)]),
    )


def is_over(alert: Alert, state: ServiceState) -> bool:
    """Judged from the state, since workers may read a hold and its end in either order."""
    if alert.event == "unreachable":
        return not alert.release == state.unreachable == state.previous
    rollout, hold = state.running, state.hold
    return not (
        rollout
        and hold
        and (rollout.id, hold.kind) == (alert.rollout, alert.hold)
        and hold.since <= alert.at
    )


def one_line(text: str, most: int) -> str:
    """Someone's text, unable to pass for a line of ours or to drive a terminal."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: 4 * most]).split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def _deciding(findings: tuple[Finding, ...]) -> Finding | None:
    """A breach, or else an undecided check, or else the one that came nearest to its limit."""

    def weight(found: Finding) -> tuple[int, float]:
        nearness = (found.estimate or 0) / found.limit if found.limit else 0
        return ("clear", "undecided", "breach").index(found.result), nearness

    return max((found for found in findings if not found.observed), key=weight, default=None)


def _next_step(
    event: Event, decision: Decision, state: ServiceState, finding: Finding | None
) -> list[str]:
    service, release = decision.service, decision.release or ""
    match event:
        case "rollback" if finding and finding.check in _VERDICT_CHECKS:
            return ["disagreements", service, "--slice", finding.slice]
        case "waiting" if decision.hold == "review":
            return ["review", service]
        case "waiting" if decision.hold == "drill_failed":
            return ["drill", service]
        case "waiting" if decision.hold in ("approval", "undecided"):
            return ["rollout", "approve", service]
        case "waiting" | "blind":
            return ["rollout", "resume", service]
        case "refused" if release and state.stable_without(release):
            return ["kill", service, release, "--force", "--reason", "an alert is firing"]
        case "unconfirmed":  # A repeat changes nothing, and checks again.
            return ["kill", service, release, "--reason", "checking the kill"]
    return ["status", service]
