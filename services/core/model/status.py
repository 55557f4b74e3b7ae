"""What operations report back."""

from datetime import datetime

from .audit import Finding
from .base import Frozen
from .state import Phase


class Coverage(Frozen):
    """eligible = compared + failed + skipped + lost + in_flight."""

    eligible: int = 0
    compared: int = 0
    failed: int = 0
    skipped: dict[str, int] = {}
    lost: int = 0
    in_flight: int = 0


class Exposure(Frozen):
    """What the candidate served live. Users are counted to within about 1%."""

    requests: int = 0
    users: int = 0


class GatewayStatus(Frozen):
    id: str
    current: bool
    """Whether it routes by the service's latest revision."""
    last_seen: datetime
    silent: bool = False
    """Its lease has run out, so it serves only its stable release, if it is running at all."""
    switched_at: datetime | None
    rate: float = 0
    """Requests a second on the policy's routes, of late."""


class Status(Frozen):
    service: str
    stable: str | None
    candidate: str | None
    state: Phase
    percent: float
    hold: str | None
    reason: str | None
    rollout: str | None = None
    stage: str | None = None
    waiting_for: str | None = None
    warning: str | None = None
    models: dict[str, list[str]] = {}
    """What the baseline's and the candidate's upstreams say they ran."""
    gateways: tuple[GatewayStatus, ...] = ()
    exposed: Exposure = Exposure()
    coverage: Coverage = Coverage()
    checks: tuple[Finding, ...] = ()


class Switch(Frozen):
    """How the gateways took a kill."""

    confirmed: dict[str, float] = {}
    """Milliseconds from the kill to each gateway's switch."""
    silent: tuple[str, ...] = ()


class KillReport(Frozen):
    service: str
    release: str
    stable: str
    changed: bool
    durable: bool
    """Whether Redis confirmed it on its disk or on all of its replicas."""
    message: str
    gateways: Switch


class Outcome(Frozen):
    message: str
