"""The routes for a service's releases."""

from typing import Annotated

from fastapi import APIRouter, Query

from ..core.model.base import Name
from ..core.model.diff import ReleaseDiff
from ..core.model.releases import Rollouts, Versions
from ..ops import releases
from .api import Reader

router = APIRouter(prefix="/api/v1/services/{service}")


@router.get("/releases")
async def versions(caller: Reader, service: Name) -> Versions:
    return await releases.versions(caller, service)


@router.get("/releases/{release}/diff")
async def diff(
    caller: Reader, service: Name, release: Name, against: Name | None = None
) -> ReleaseDiff:
    return await releases.diff(caller, service, release, against)


@router.get("/rollouts")
async def rollouts(
    caller: Reader,
    service: Name,
    limit: Annotated[int, Query(ge=1, le=1_000)] = 50,
    before: Name | None = None,
) -> Rollouts:
    return await releases.rollouts(caller, service, limit, before)
