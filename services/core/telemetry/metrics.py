"""This process's page of Prometheus metrics. Each metric is defined beside the code it measures.

Labels hold only names that an operator registered. Processes may share a page, so a gauge needs a
`multiprocess_mode` that says how their values combine.
"""

import asyncio
import os
from pathlib import Path

from aiohttp import web
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    REGISTRY,
    Metric,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector

SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120)
"""Buckets for a call to a release, which may be a guardrail or a slow model."""

disable_created_metrics()  # type: ignore[no-untyped-call]


class _Folder:
    """The metrics of every process that writes to a folder, or to one inside it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def collect(self) -> list[Metric]:
        files = [str(file) for file in self._path.rglob("*.db") if _counts(file)]
        return list(MultiProcessCollector.merge(files))  # type: ignore[no-untyped-call]


def _counts(file: Path) -> bool:
    """A dead process's counters stand. Its live gauges would report its last moment for ever."""
    try:
        if file.name.startswith("gauge_live"):
            os.kill(int(file.stem.rpartition("_")[2]), 0)
    except OSError:
        return False
    return file.stat().st_size > 0  # It is empty for a moment when it is new.


def page() -> bytes:
    folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    return generate_latest(_Folder(Path(folder)) if folder else REGISTRY)


async def response() -> web.Response:
    body = await asyncio.to_thread(page)
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})
