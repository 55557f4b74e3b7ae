"""What a judge's say rests on, whether that was found on a server or in files."""

from collections.abc import Mapping
from datetime import datetime

from ..core.model.base import Frozen
from ..core.model.judges import Calibration
from ..core.model.manifest import Release
from ..core.model.policy import Policy
from .trust import why_untrusted


class Standing(Frozen):
    model: Release | None
    calibration: Calibration | None

    @property
    def url(self) -> str:
        assert self.model
        return self.model.manifest.shadow_upstream or self.model.manifest.upstream


def untrusted(policy: Policy, standings: Mapping[str, Standing], now: datetime) -> dict[str, str]:
    """The judges that are diagnostic only, each with why."""
    return {
        name: why
        for name, it in standings.items()
        if (why := why_untrusted(policy.judges[name], it.model, it.calibration, now))
    }


def missing_models(policy: Policy, standings: Mapping[str, Standing]) -> list[str]:
    return [
        f"the judge {name} needs its model's manifest, {policy.judges[name].model}"
        for name, standing in standings.items()
        if not standing.model
    ]
