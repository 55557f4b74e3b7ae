"""Each everyday command as a whole process, on a new service and on a very large one."""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import AsyncIterator

from . import pages
from .cluster import Cluster
from .figures import Figure, Invalid, percentile
from .traffic import BASELINE, CANDIDATE, SERVICE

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
    "gate list",
    "dataset list golden",
)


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


async def _milliseconds(cluster: Cluster, command: str) -> float:
    arguments, began = [sys.executable, "-m", "lastgood", *command.split()], time.perf_counter()
    done = await asyncio.to_thread(
        subprocess.run, arguments, cwd=cluster.folder, env=cluster.env, capture_output=True
    )
    if done.returncode:
        raise Invalid(f"lastgood {command}: {done.stderr.decode()[-300:]}")
    return 1_000 * (time.perf_counter() - began)
