"""The gateway's Prometheus metrics. Their labels hold only names that an operator registered."""

import asyncio
import time
from functools import lru_cache

from prometheus_client import Gauge, Histogram

from ..core.telemetry.metrics import SECONDS
from .router import Router

_SECONDS = Histogram(
    "lastgood_gateway_request_seconds",
    "From a request's last byte to its answer's. Status 499 is a client that left.",
    ("service", "release", "status"),
    buckets=SECONDS,
)
_LEASE_LOST, _KILLED, _LAST_KILL = (
    Gauge(f"lastgood_{name}", meaning, ("service",), multiprocess_mode="livemax")
    for name, meaning in (
        ("gateway_lease_lost", "1 while routing is unconfirmed, so only stable is served."),
        ("killed_releases", "Releases that are killed and have not been retried."),
        ("last_kill_timestamp_seconds", "When the latest of them was killed, or 0."),
    )
)


@lru_cache(maxsize=4096)
def requests(service: str, release: str, status: int) -> Histogram:
    return _SECONDS.labels(service, release, status)


async def follow(router: Router, *, routes: bool) -> None:
    """Kills are read from the routing, so they show whoever made them, and outlive a restart."""
    while True:
        for service, table in router.tables.items():
            kills = [kill.at.timestamp() for kill in table.snapshot.state.kills.values()]
            _KILLED.labels(service).set(len(kills))
            _LAST_KILL.labels(service).set(max(kills, default=0))
            if routes:
                _LEASE_LOST.labels(service).set(not router.has_lease(service, time.monotonic()))
        await asyncio.sleep(0.5)
