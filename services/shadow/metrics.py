"""Shadow's Prometheus metrics. Only the time of a call is recorded singly."""

from prometheus_client import Counter, Gauge, Histogram

from ..core.telemetry.metrics import SECONDS

EXCHANGES = Counter("lastgood_shadow_exchanges", "Exchanges taken from the bus.", ("service",))
CALL_SECONDS = Histogram(
    "lastgood_shadow_call_seconds",
    "How long mirrored calls took, failed ones included.",
    ("service", "release"),
    buckets=SECONDS,
)
BACKLOG, COMPARING = (
    Gauge(f"lastgood_shadow_{name}", meaning, ("service",), multiprocess_mode="livesum")
    for name, meaning in (
        ("backlog", "Exchanges that wait for a mirrored call."),
        ("comparing", "Exchanges whose mirrored calls are under way."),
    )
)
