"""The page for blind review."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Response
from fastapi.responses import RedirectResponse

from ...core.errors import NotFound, Refused
from ...core.model.base import Label, Name
from ...core.model.dataset import Severity
from ...core.model.review import Choice, ItemId, Mark
from ...ops import report, review
from .forms import Text
from .render import page
from .visit import Visitor

router = APIRouter(prefix="/services/{service}/review")


@router.get("")
async def show(visit: Visitor, service: Name, slice: str | None = None) -> Response:
    visit.context.require("operate")
    # A tab left open refreshes its kill button, and must not keep an item from other reviewers.
    deals = not visit.is_refresh and (await report.state_of(visit.context, service)).rollout
    turn = await review.deal(visit.context, service, slice or None) if deals else None
    return await page(visit, "review.html", service, turn=turn, slice=slice)


@router.post("")
async def mark(
    visit: Visitor,
    service: Name,
    item: Annotated[ItemId, Form()],
    right: Annotated[Choice, Form()],
    severity: Annotated[Severity, Form()] = "medium",
    failure: Annotated[Label | None, Form()] = None,
    slice: Annotated[str | None, Form()] = None,
) -> Response:
    back = f"/services/{service}/review" + (f"?{urlencode({'slice': slice})}" if slice else "")
    try:
        await review.mark(
            visit.context, service, item, Mark(right=right, severity=severity, failure=failure)
        )
    except (NotFound, Refused) as error:
        return await visit.go(back, str(error), "warn")
    return RedirectResponse(back, 303)


@router.post("/rows")
async def keep(visit: Visitor, service: Name, dataset: Text) -> Response:
    return await visit.attempt(
        f"/services/{service}/review", review.keep(visit.context, service, dataset.strip())
    )
