"""Each everyday command and call to the API, on a new service and on a very large one."""

import asyncio
import json
import time
from collections.abc import AsyncIterator

import aiohttp

from . import pages
from .cluster import Cluster, url
from .figures import Figure, Invalid, percentile
from .traffic import BASELINE, CANDIDATE, SERVICE
from .whole import LASTGOOD, timed

_ROUNDS = 3
_COMMANDS = (
    "status",
    f"status {SERVICE}",
    f"history {SERVICE}",
    f"plan {SERVICE} --rate 50",
    f"drill {SERVICE}",
    f"releases {SERVICE}",
    f"diff {SERVICE} {BASELINE} {CANDIDATE}",
    f"disagreements {SERVICE}",
    "export state.gz",
    "restore state.gz",
    "gate list",
    "dataset list golden",
)
_PATHS = (
    "/api/v1/services",
    *("~", "~/history", "~/plan?rate=50", "~/releases", "~/rollouts"),
    f"~/verdict?release={CANDIDATE}",
    "/metrics",
)
"""~ is the service's own path."""


async def run() -> AsyncIterator[Figure]:
    async with Cluster(None) as cluster:
        upstream = await cluster.upstream()
        await cluster.roll_out((upstream, upstream))
        rows = (json.dumps({"input": f"prompt {n}", "reference": "allow"}) for n in range(100))
        (cluster.folder / "golden.jsonl").write_text("\n".join(rows))
        await _milliseconds(cluster, "dataset import golden.jsonl")
        async for figure in _time(cluster, "new"):
            yield figure
    async with pages.furnished() as (cluster, _):
        async for figure in _time(cluster, "large"):
            yield figure


async def _time(cluster: Cluster, size: str) -> AsyncIterator[Figure]:
    for command in _COMMANDS:
        times = [await _milliseconds(cluster, command) for _ in range(_ROUNDS)]
        yield Figure(f"{size}: {command}", percentile(times, 50), "ms")
    for path in _PATHS:
        times = [await _call(cluster, path) for _ in range(_ROUNDS)]
        yield Figure(f"{size}: GET {path}", percentile(times, 50), "ms")


async def _milliseconds(cluster: Cluster, command: str) -> float:
    arguments = LASTGOOD, *command.split()
    usage, _ = await asyncio.to_thread(timed, arguments, cluster.folder, cluster.env)
    return 1_000 * usage.seconds


async def _call(cluster: Cluster, path: str) -> float:
    """Milliseconds, to the last byte."""
    address = f"{url(cluster.ports['console'])}{path}".replace("~", f"/api/v1/services/{SERVICE}")
    headers = {"Authorization": f"Bearer {cluster.token}"}
    began = time.perf_counter()
    async with aiohttp.request("GET", address, headers=headers) as response:
        await response.read()
    if not response.ok:
        raise Invalid(f"{path} answered {response.status}")
    return 1_000 * (time.perf_counter() - began)
