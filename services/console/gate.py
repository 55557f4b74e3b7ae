"""The routes that a gate run uses."""

from fastapi import APIRouter

from ..core.model.base import Name
from ..core.model.report import Report
from ..core.model.status import Outcome
from ..gate.setup import Subject
from ..ops import gate
from .api import Operator, Reader

router = APIRouter(prefix="/api/v1/services/{service}")


# A document's digest is over the fields that its author wrote, so no default may be added.
@router.get("/releases/{release}", response_model_exclude_unset=True)
async def release(
    caller: Reader, service: Name, release: Name, baseline: Name | None = None
) -> Subject:
    return await gate.subject(caller, service, release, baseline)


@router.post("/reports")
async def file_report(caller: Operator, service: Name, report: Report) -> Outcome:
    return await gate.file(caller, service, report)
