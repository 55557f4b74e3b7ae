"""Arranges a rollout's status for the eye: its health, stages, grid, matrix and incident."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...core.model.audit import Decision, Finding
from ...core.model.evidence import Pair
from ...core.model.slicing import OVERALL
from ...core.model.state import Kill
from ...core.model.status import Status
from ...core.words import count, duration
from ...ops.report import Overview


class Health(NamedTuple):
    urgency: int
    tone: str
    word: str


def health(status: Status) -> Health:
    if status.hold:
        return Health(5, "warn", "needs a person")
    if silent := sum(gateway.silent for gateway in status.gateways):
        return Health(4, "warn", f"{count(silent, 'gateway')} silent")
    if status.state == "rolled_back":
        return Health(3, "bad", "rolled back")
    if status.state in ("shadow", "canary"):
        return Health(2, "busy", f"in {status.state}")
    if not status.stable:
        return Health(1, "idle", "no stable release")
    if status.state == "aborted":
        return Health(0, "idle", "aborted")
    return Health(0, "good", "promoted" if status.state == "promoted" else "steady")


class Step(NamedTuple):
    title: str
    detail: str
    standing: Literal["done", "now", "stopped", "ahead", "skipped"]
    progress: float = 0


def timeline(seen: Overview) -> list[Step]:
    if not (at := seen.at):
        return []
    rollout, promoted = at.rollout, at.rollout.outcome == "promoted"
    steps = [
        Step("gate", "passed", "done") if rollout.report else Step("gate", "ungated", "skipped")
    ]
    for n, stage in enumerate(at.policy.stages):
        detail = duration(stage.duration) if stage.duration else "until clear"
        if promoted or n < rollout.stage:
            steps.append(Step(str(stage), "passed", "done"))
        elif n > rollout.stage:
            steps.append(Step(str(stage), detail + ", on approval" * stage.approval, "ahead"))
        elif not seen.state.running:
            steps.append(Step(str(stage), seen.status.state.replace("_", " "), "stopped"))
        else:
            left = at.seconds_left
            detail = "held" if at.hold else f"{duration(left)} left" if left > 0 else "until clear"
            progress = min(1 - left / stage.duration, 1) if stage.duration else 1
            steps.append(Step(str(stage), detail, "now", progress))
    if promoted and seen.status.state == "rolled_back":
        return [*steps, Step("stable", "rolled back", "stopped")]
    return [*steps, Step("stable", "promoted", "done") if promoted else Step("stable", "", "ahead")]


class Grid(NamedTuple):
    columns: list[str]
    rows: list[tuple[str, dict[str, Finding]]]


def grid(checks: Sequence[Finding]) -> Grid:
    """All traffic, and then the worst slice first."""
    rows: defaultdict[str, dict[str, Finding]] = defaultdict(dict)
    for row in checks:
        rows[row.slice][row.title] = row

    def concern(name: str) -> tuple[bool, tuple[float, ...]]:
        binding = (row.concern() for row in rows[name].values() if row.n and not row.observed)
        return name == OVERALL, max(binding, default=())

    worst_first = sorted(rows, key=concern, reverse=True)
    return Grid(
        [*dict.fromkeys(row.title for row in checks)], [(name, rows[name]) for name in worst_first]
    )


class Matrix(NamedTuple):
    labels: list[str]
    cells: list[list[tuple[int, str]]]
    """By the baseline's verdict and then the candidate's: the count, and which way it moved."""


def matrix(seen: Overview) -> Matrix | None:
    if not (seen.at and (verdicts := seen.at.policy.verdicts)):
        return None
    failed, counts = len(verdicts.labels), Counter[tuple[int, ...]]()
    for cell, n in seen.at.evidence.totals.items():
        if pair := Pair.of(cell):
            counts[tuple(rank if rank >= 0 else failed for rank in pair[:2])] += n
    labels = [*verdicts.labels, *["failed"] * any(failed in ranks for ranks in counts)]

    def move(before: int, after: int) -> str:
        if before == after or failed in (before, after):
            return "same" if before == after else "failed"
        return "milder" if after < before else "stricter"

    ranks = range(len(labels))
    return Matrix(labels, [[(counts[b, c], move(b, c)) for c in ranks] for b in ranks])


class Incident(NamedTuple):
    kill: Kill
    after: float
    """Seconds into the rollout."""
    proof: Decision | None


def incident(seen: Overview) -> Incident | None:
    rollout = seen.state.rollout
    if not (rollout and (kill := seen.state.kills.get(rollout.candidate))):
        return None
    proofs = [d for d in seen.decisions if d.action == "verify" and d.rollout == rollout.id]
    after = (kill.at - rollout.started).total_seconds()
    return Incident(kill, after, proofs[-1] if proofs else None)
