"""The routes that make lastgood the judge for Argo Rollouts and Flagger."""

from fastapi import APIRouter
from pydantic import BaseModel

from ..core.errors import Refused
from ..core.model.base import Name
from ..core.model.ruling import Goal, Ruling, Verdict
from ..core.model.status import Outcome
from ..ops import controllers
from .api import Operator, Reader
from .guard import FLAGGER

router = APIRouter()
_HOOK = FLAGGER + "{service}"


class HookMetadata(BaseModel):
    release: Name
    to: Goal = "promotion"
    token: str | None = None


class Hook(BaseModel):
    """What Flagger posts. It has other fields, and gains new ones."""

    phase: str = ""
    metadata: HookMetadata


@router.get("/api/v1/services/{service}/verdict")
async def verdict(caller: Reader, service: Name, release: Name, to: Goal = "promotion") -> Ruling:
    """For Argo's `web` metric: may the release start, serve `to` percent, or be promoted?"""
    return await controllers.ruling(caller, service, release, to)


@router.post(f"{_HOOK}/confirm-rollout")
async def confirm_rollout(caller: Reader, service: Name, hook: Hook) -> Ruling:
    """200 for a new release. Its rollout cannot start until Flagger has given it pods."""
    return await _only_if(caller, service, hook, "start", "pass", "pending")


@router.post(f"{_HOOK}/pre-rollout")
@router.post(f"{_HOOK}/rollout")
async def check(caller: Reader, service: Name, hook: Hook) -> Outcome:
    """200 while lastgood is judging the release and has not failed it."""
    return await controllers.on_trial(caller, service, hook.metadata.release)


@router.post(f"{_HOOK}/confirm-traffic-increase")
async def confirm_traffic_increase(caller: Reader, service: Name, hook: Hook) -> Ruling:
    """200 once the release may serve `metadata.to` percent. Flagger does not send its weight."""
    return await _only_if(caller, service, hook, hook.metadata.to, "pass")


@router.post(f"{_HOOK}/confirm-promotion")
async def confirm_promotion(caller: Reader, service: Name, hook: Hook) -> Ruling:
    """200 once lastgood has promoted the release."""
    return await _only_if(caller, service, hook, "promotion", "pass")


@router.post(f"{_HOOK}/rollback")
async def rollback(caller: Reader, service: Name, hook: Hook) -> Ruling:
    """200 tells Flagger to roll back, so a healthy release gets a 409."""
    return await _only_if(caller, service, hook, "promotion", "fail")


@router.post(f"{_HOOK}/post-rollout")
async def post_rollout(caller: Operator, service: Name, hook: Hook) -> Outcome:
    """Aborts the rollout if Flagger rolled back for reasons of its own."""
    if hook.phase != "Failed":
        return Outcome(message="Flagger did not roll back, so nothing changed")
    return await controllers.withdraw(caller, service, hook.metadata.release)


async def _only_if(caller: Reader, service: str, hook: Hook, goal: Goal, *ok: Verdict) -> Ruling:
    """Flagger reads nothing but the status."""
    found = await controllers.ruling(caller, service, hook.metadata.release, goal)
    if found.verdict not in ok:
        raise Refused(found.message)
    return found
