"""The gateway beside other proxies: each alone on one core, with the same requests and upstream."""

import asyncio
import sys
from collections import defaultdict
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from lastgood.runtime.child import Child
from lastgood.runtime.local_kafka import LocalKafka

from . import litellm_proxy, nginx
from .cluster import Cluster, url
from .figures import Figure
from .processes import apart, cpu_seconds
from .traffic import KB
from .wrk import Wrk

_CONNECTIONS, _ROUNDS, _SECONDS = 32, 3, 2


class _Speed(NamedTuple):
    per_second: float
    per_cpu_second: float


Proxies = dict[str, tuple[Child, int]]


async def run(broker: LocalKafka) -> AsyncIterator[Figure]:
    # Shadow and canary would need cores of their own, so exchanges end at the broker.
    async with Cluster(broker, ("gateway", "console")) as cluster:
        upstream = await cluster.upstream()
        await cluster.roll_out((upstream, upstream), blind_after="1h")
        proxies: Proxies = {
            "lastgood": (cluster.services["gateway"], cluster.ports["gateway"]),
            "aiohttp": await cluster.add(partial(_bare_proxy, upstream=url(upstream))),
            "nginx": await cluster.add(partial(nginx.proxy, upstream_port=upstream)),
            "LiteLLM": await cluster.add(partial(litellm_proxy.start, upstream=url(upstream))),
        }
        with apart(*(child.process.pid for child, _ in proxies.values())):
            for size in (KB, 100 * KB):
                async for figure in _compare(cluster, proxies, upstream, size):
                    yield figure


async def _compare(
    cluster: Cluster, proxies: Proxies, upstream: int, size: int
) -> AsyncIterator[Figure]:
    wrk, label, has_targets = Wrk(cluster.folder, size), f"{size // KB} KB", size == KB
    if has_targets:
        for _, port in proxies.values():
            await wrk.run(port, 4, 2)
    before = (await cluster.running()).coverage
    speeds = await _speeds(wrk, proxies)
    after = (await cluster.running()).coverage
    for name, speed in speeds.items():
        yield Figure(f"{label}, {name}: requests a second", speed.per_second)
        yield Figure(f"{label}, {name}: requests per CPU-second", speed.per_cpu_second)
    for name, scale, unit, target in (("LiteLLM", 1, "times", 60), ("aiohttp", 100, "%", 70)):
        ratio = scale * speeds["lastgood"].per_second / speeds[name].per_second
        yield Figure(f"{label}: against {name}", ratio, unit, target if has_targets else None)
    skipped = sum(after.skipped.values()) - sum(before.skipped.values())
    # wrk hangs up on its last requests, which is no doing of the gateway's.
    skipped -= after.skipped.get("client_left", 0) - before.skipped.get("client_left", 0)
    share = 100 * (1 - skipped / (after.eligible - before.eligible))
    yield Figure(f"{label}: requests with an event", share, "%", 100 if has_targets else None)

    direct = (await wrk.run(upstream, 1, 1)).median_ms
    for name, (_, port) in proxies.items():
        added = (await wrk.run(port, 1, 1)).median_ms - direct
        limit = 0.5 if has_targets and name == "lastgood" else None
        yield Figure(f"{label}, {name}: added at the median", added, "ms", at_most=limit)


async def _speeds(wrk: Wrk, proxies: Proxies) -> dict[str, _Speed]:
    """The median of rounds in which they take turns, so that a noisy moment favours none."""
    rounds = defaultdict(list)
    for _ in range(_ROUNDS):
        for name, (child, port) in proxies.items():
            # A slow proxy with many connections leaves much of a short run's work unfinished.
            connections = 4 if name == "LiteLLM" else _CONNECTIONS
            cpu = cpu_seconds(child)
            done = await wrk.run(port, connections, _SECONDS)
            await asyncio.sleep(0.25)  # For what it still has queued.
            spent = cpu_seconds(child) - cpu
            rounds[name].append((done.requests / done.seconds, done.requests / spent))
    return {name: _Speed(*map(median, zip(*runs, strict=True))) for name, runs in rounds.items()}


def _bare_proxy(folder: Path, port: int, upstream: str) -> Child:
    script = str(Path(__file__).with_name("bare_proxy.py"))
    command = [sys.executable, "-P", script, str(port), upstream]
    return Child("the bare proxy", command, log=folder / "bare.log")
