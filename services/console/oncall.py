"""The routes for the on-call: kill and drill."""

from fastapi import APIRouter

from ..core.model.base import Frozen, Name
from ..core.model.status import KillReport, Proof
from ..ops import kill
from .api import Killer, Operator, Reason

router = APIRouter(prefix="/api/v1")


class KillOrder(Frozen):
    release: Name | None = None
    reason: Reason
    force: bool = False


@router.post("/services/{service}/kill")
async def kill_release(caller: Killer, service: Name, body: KillOrder) -> KillReport:
    return await kill.kill(caller, service, body.release, body.reason, force=body.force)


@router.post("/services/{service}/drill")
async def drill(caller: Operator, service: Name) -> Proof:
    return await kill.drill(caller, service)
