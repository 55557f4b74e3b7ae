"""The API's routes. Each one only hands its arguments to an operation."""

from dataclasses import replace
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Header, Query, Request
from pydantic import StringConstraints

from ..core.model.access import Identity, Right, require
from ..core.model.audit import Decision
from ..core.model.base import Frozen, Name
from ..core.model.bundle import Bundle
from ..core.model.disagreement import Disagreement
from ..core.model.plan import Plan
from ..core.model.status import Forgotten, Outcome, Status
from ..ops import disagreements, outcomes, plan, register, report, rollout
from ..ops.context import Context

Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2_000)]


class Adoption(Frozen):
    release: Name


class Start(Adoption):
    retry: bool = False
    report: Name | None = None
    """The id of a gate run, on which it begins or not at all."""


class Remark(Frozen):
    reason: Reason | None = None


class Approval(Remark):
    early: bool = False


class Report(Frozen):
    outcome: Name
    request_id: Annotated[str, StringConstraints(max_length=500)]


class Erasure(Frozen):
    unit: Annotated[str, StringConstraints(min_length=1)]


async def _context(
    request: Request,
    x_lastgood_actor: Annotated[
        str | None, Header(description="Who is behind the token, for the audit trail.")
    ] = None,
) -> Context:
    claimed = x_lastgood_actor and unquote(x_lastgood_actor).strip()
    identity: Identity = request.state.identity
    anyone: Context = request.app.state.context
    return replace(anyone, actor=identity.actor(claimed), role=identity.role)


def needs(right: Right) -> Any:
    """Refuses a caller before the request is validated, which costs time and tells them things."""

    async def entitled(request: Request) -> None:
        require(request.state.identity.role, right)

    return Depends(entitled)


def _caller_who_may(right: Right) -> Any:
    async def caller(
        _: Annotated[None, needs(right)], context: Annotated[Context, Depends(_context)]
    ) -> Context:
        return context

    return Depends(caller)


Reader = Annotated[Context, _caller_who_may("read")]
Reporter = Annotated[Context, _caller_who_may("ingest")]
Killer = Annotated[Context, _caller_who_may("kill")]
Operator = Annotated[Context, _caller_who_may("operate")]
Admin = Annotated[Context, _caller_who_may("administer")]

_NO_REMARK = Approval()

router = APIRouter(prefix="/api/v1")


@router.post("/apply")
async def apply(caller: Operator, bundle: Bundle) -> Outcome:
    return await register.apply(caller, bundle)


@router.get("/services")
async def statuses(caller: Reader) -> list[Status]:
    return await report.statuses(caller)


@router.get("/services/{service}")
async def status(caller: Reader, service: Name) -> Status:
    return await report.status(caller, service)


@router.get("/services/{service}/history")
async def history(
    caller: Reader, service: Name, limit: Annotated[int, Query(ge=1, le=10_000)] = 100
) -> list[Decision]:
    return await report.history(caller, service, limit)


@router.post("/services/{service}/adopt")
async def adopt(caller: Operator, service: Name, body: Adoption) -> Outcome:
    return await register.adopt(caller, service, body.release)


@router.post("/services/{service}/rollout/start")
async def start(caller: Operator, service: Name, body: Start) -> Outcome:
    return await rollout.start(caller, service, body.release, retry=body.retry, report=body.report)


@router.post("/services/{service}/rollout/pause")
async def pause(caller: Operator, service: Name, body: Remark = _NO_REMARK) -> Outcome:
    return await rollout.pause(caller, service, body.reason)


@router.post("/services/{service}/rollout/resume")
async def resume(caller: Operator, service: Name, body: Remark = _NO_REMARK) -> Outcome:
    return await rollout.resume(caller, service, body.reason)


@router.post("/services/{service}/rollout/approve")
async def approve(caller: Operator, service: Name, body: Approval = _NO_REMARK) -> Outcome:
    return await rollout.approve(caller, service, body.reason, early=body.early)


@router.post("/services/{service}/rollout/abort")
async def abort(caller: Operator, service: Name, body: Remark = _NO_REMARK) -> Outcome:
    return await rollout.abort(caller, service, body.reason)


@router.get("/services/{service}/disagreements")
async def sample(caller: Operator, service: Name, slice: str = "all") -> list[Disagreement]:
    return await disagreements.sample(caller, service, slice)


@router.post("/services/{service}/disagreements/forget")
async def forget(caller: Operator, service: Name, body: Erasure) -> Forgotten:
    return await disagreements.forget(caller, service, body.unit)


@router.post("/services/{service}/outcomes")
async def report_outcome(caller: Reporter, service: Name, body: Report) -> Outcome:
    return await outcomes.report(caller, service, body.outcome, body.request_id)


@router.get("/services/{service}/plan")
async def forecast(
    caller: Reader,
    service: Name,
    rate: Annotated[float | None, Query(ge=0.0001, le=1e7)] = None,
    enforced: Annotated[float | None, Query(ge=0.0001, lt=1)] = None,
) -> Plan:
    return await plan.plan(caller, service, rate, enforced)
