"""The routes for blind review."""

from typing import Any

import msgspec
from fastapi import APIRouter

from ..core.model.base import Frozen, Name
from ..core.model.review import ItemId, Mark, Turn
from ..core.model.status import Outcome
from ..ops import review
from .api import Operator

router = APIRouter(prefix="/api/v1/services/{service}/review")


class Wish(Frozen):
    slice: str | None = None


class Marking(Mark):
    item: ItemId
    judge: Name | None = None


@router.post("/next")
async def deal(caller: Operator, service: Name, body: Wish) -> Turn:
    return await review.deal(caller, service, body.slice)


@router.post("/mark")
async def mark(caller: Operator, service: Name, body: Marking) -> Outcome:
    return await review.mark(caller, service, body.item, body, body.judge)


@router.get("/rows")
async def rows(caller: Operator, service: Name) -> list[dict[str, Any]]:
    """The reviewed disagreements, as a dataset's rows."""
    return [msgspec.to_builtins(row) for row in await review.as_rows(caller, service)]
