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
    previous: str | None = None
    """The release that a kill of the stable one would restore."""
    candidate: str | None
    state: Phase
    percent: float
    hold: str | None
    reason: str | None
    rollout: str | None = None
    report: str | None = None
    """The gate run that let the rollout begin."""
    ungated: bool = False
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


class SmokeResult(Frozen):
    route: str
    passed: bool
    said: str
    """The verdict or the status, or why there was no answer."""
    milliseconds: float


class Proof(Frozen):
    """That a way back works: the release it leads to, the gateways' switch, and its answers."""

    service: str
    release: str
    stable: str
    digest: str
    """Of the stable release's manifest."""
    gateways: Switch = Switch()
    smoke: tuple[SmokeResult, ...] = ()
    unreachable: str | None = None
    """Why the stable release accepts no connection."""
    confirmed: bool
    """It can be reached, no gateway is silent, and every smoke request passed."""
    message: str


class KillReport(Proof):
    changed: bool
    durable: bool
    """Whether Redis confirmed it on its disk or on all of its replicas."""


class Outcome(Frozen):
    message: str


class Forgotten(Outcome):
    pseudonyms: tuple[str, ...]
    """The unit's keyed hashes, by which other data folders can be purged."""
