"""The routes for judges and their calibrations."""

from fastapi import APIRouter

from ..core.model.base import Name
from ..core.model.judges import Calibration, Judge
from ..core.model.status import Outcome
from ..ops import judges
from .api import Operator, Reader

router = APIRouter(prefix="/api/v1/services/{service}")


# Digests and signatures are over the fields as written, so no default may be added.
@router.get("/judges", response_model_exclude_unset=True)
async def list_judges(caller: Reader, service: Name) -> list[Judge]:
    return await judges.listed(caller, service)


@router.post("/calibrations")
async def file_calibration(caller: Operator, service: Name, calibration: Calibration) -> Outcome:
    return await judges.file(caller, service, calibration)
