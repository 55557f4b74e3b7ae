"""Canary's Prometheus metrics."""

from prometheus_client import Counter, Gauge

OBSERVATIONS = Counter(
    "lastgood_canary_observations", "Observations stored. A redelivered batch shows again here."
)
LAST_LOOK = Gauge(
    "lastgood_canary_last_look_timestamp_seconds",
    "When the controller last finished a look at the service.",
    ("service",),
    multiprocess_mode="max",
)
