"""Where a policy's judges stand, whether they were found on a server or in files."""

from collections.abc import Mapping
from datetime import datetime

from ..core.model.judges import Judge
from .trust import why_untrusted


def untrusted(judges: Mapping[str, Judge], now: datetime) -> dict[str, str]:
    """Those that are diagnostic only, each with why."""
    return {
        name: why
        for name, judge in judges.items()
        if (why := why_untrusted(judge.spec, judge.model, judge.calibration, now))
    }


def missing_models(judges: Mapping[str, Judge]) -> list[str]:
    return [
        f"the judge {name} needs its model's manifest, {judge.spec.model}"
        for name, judge in judges.items()
        if not judge.model
    ]


def address(judge: Judge) -> str:
    assert judge.model
    return judge.model.manifest.shadow_upstream or judge.model.manifest.upstream
