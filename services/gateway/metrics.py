"""The gateway's Prometheus metrics. Their labels hold only names that an operator registered."""

import os
from functools import lru_cache

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

_REGISTRY = CollectorRegistry()
_SECONDS = Histogram(
    "lastgood_gateway_request_seconds",
    "From a request's last byte to its answer's. Status 499 is a client that left.",
    ("service", "release", "status"),
    buckets=(0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120),
    registry=_REGISTRY,
)


@lru_cache(maxsize=4096)
def requests(service: str, release: str, status: int) -> Histogram:
    return _SECONDS.labels(service, release, status)


def page() -> web.Response:
    registry = _REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:  # Any worker answers for all of them.
        MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
    return web.Response(
        body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST}
    )
