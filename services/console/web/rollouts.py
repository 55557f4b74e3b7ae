"""The list of services, a service's rollout with its controls, and its audit trail."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Response

from ...core.errors import LastgoodError
from ...core.model.base import Name
from ...core.model.slicing import OVERALL
from ...ops import kill, report, rollout
from . import board, charts
from .forms import Text, Tick
from .render import page
from .visit import Visitor

router = APIRouter()

_DECISIONS = 50
_REASON = 2_000


@router.get("/")
async def services(visit: Visitor) -> Response:
    statuses = await report.statuses(visit.context, with_checks=False)
    rows = [(board.health(status), status) for status in statuses]
    rows.sort(key=lambda row: -row[0].urgency)
    return await page(visit, "services.html", rows=rows)


@router.get("/services/{service}")
async def show(
    visit: Visitor, service: Name, slice: str | None = None, every: bool = False
) -> Response:
    seen = await report.overview(visit.context, service)
    status, grid = seen.status, board.grid(seen.status.checks)
    breaches = [row for row in status.checks if row.result == "breach" and not row.observed]
    chosen = slice or (breaches[0].slice if breaches else OVERALL)
    return await page(
        visit,
        "rollout.html",
        service,
        status=status,
        at=seen.at,
        position=rollout.position(seen.state),
        health=board.health(status),
        steps=board.timeline(seen),
        incident=board.incident(seen),
        breaches=breaches,
        grid=grid,
        every=every,
        chosen=chosen,
        charts=charts.of_slice(seen, chosen),
        matrix=board.matrix(seen),
        decisions=seen.decisions[:-7:-1],
    )


@router.post("/services/{service}/rollout/{verb}")
async def steer(
    visit: Visitor,
    service: Name,
    verb: Literal["pause", "resume", "approve", "abort"],
    seen: Text,
) -> Response:
    steering = getattr(rollout, verb)(visit.context, service, seen=seen)
    return await visit.attempt(f"/services/{service}", steering)


@router.post("/services/{service}/kill")
async def kill_release(
    visit: Visitor,
    service: Name,
    release: Annotated[Name, Form()],
    reason: Text = "",
    force: Tick = False,
) -> Response:
    # No fault in a reason may stop a kill.
    back, reason = f"/services/{service}", reason.strip()[:_REASON] or "from the web console"
    try:
        proof = await kill.kill(visit.context, service, release, reason, force=force)
    except LastgoodError as error:
        return await visit.go(back, str(error), "bad")
    return await visit.go(back, proof.message, "good" if proof.confirmed else "warn")


@router.get("/services/{service}/audit")
async def audit(
    visit: Visitor,
    service: Name,
    before: Annotated[str | None, Query(pattern=r"^[1-9][0-9]{0,15}-[0-9]{1,9}$")] = None,
) -> Response:
    entries = await report.trail(visit.context, service, before, _DECISIONS + 1)
    older = entries[_DECISIONS - 1][0] if entries[_DECISIONS:] else None
    decisions = [decision for _, decision in entries[:_DECISIONS]]
    return await page(visit, "audit.html", service, decisions=decisions, older=older, before=before)
