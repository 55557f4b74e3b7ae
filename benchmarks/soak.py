"""Twenty minutes of load with rollouts coming and going, after which nothing may have grown."""

import asyncio
import itertools
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress

import aiohttp
import psutil
from lastgood.core.background import background
from lastgood.core.errors import Refused
from lastgood.core.store import Store, keys
from lastgood.runtime.local_kafka import LocalKafka

from . import model, traffic
from .clients import Clients
from .cluster import Cluster, url
from .figures import Figure, Invalid
from .processes import megabytes
from .traffic import BASELINE, SERVICE, Requests

_MINUTES, _RATE = 20, 200
_STAGES = [{"shadow": 100, "for": "3s"}, {"canary": 25, "for": "3s"}, {"canary": 100, "for": "3s"}]
_ENDINGS = "promote", "breach", "kill", "abort"
_TRAILS = keys.service(SERVICE, "audit"), keys.stream("decisions")


async def run(broker: LocalKafka) -> AsyncIterator[Figure]:
    """Both transports at once, since speed is not what it measures."""
    results = await asyncio.gather(_soak("Kafka", broker), _soak("Streams", None))
    for figure in itertools.chain(*results):
        yield figure


async def _soak(name: str, broker: LocalKafka | None) -> list[Figure]:
    endings, samples = Counter[str](), defaultdict[str, list[float]](list)
    async with Cluster(broker) as cluster, model.serving(model.lax) as lax:
        good = await cluster.upstream()
        ports = {BASELINE: good, "good-1": good, "good-2": good, "lax": lax}
        releases = [{"manifest": traffic.manifest(n, url(p), url(p))} for n, p in ports.items()]
        await cluster.apply(traffic.policy(stages=_STAGES), releases)
        await cluster.post("adopt", release=BASELINE)
        await cluster.routed()
        async with background(_churn(cluster, endings), _sample(cluster, samples)):
            replies = await Clients(cluster.ports["gateway"], Requests()).run(_RATE, 60 * _MINUTES)
    if set(endings) != set(_ENDINGS):
        raise Invalid(f"not every ending was seen: {dict(endings)}")
    figures = [
        Figure(f"{name}: requests, all answered", len(replies)),
        Figure(f"{name}: rollouts", endings.total()),
        Figure(
            f"{name}: audit trail, for each rollout",
            samples.pop("trail")[-1] / endings.total(),
            "kB",
        ),
    ]
    for what, values in samples.items():
        quarter = len(values) // 4
        early, late = (
            statistics.mean(values[quarter : 2 * quarter]),
            statistics.mean(values[-quarter:]),
        )
        figures.append(
            Figure(f"{name}: {what}, {early:.3g} to {late:.3g}", late / early, "x", at_most=1.1)
        )
    return figures


async def _churn(cluster: Cluster, endings: Counter[str]) -> None:
    for ending in itertools.cycle(_ENDINGS):
        stable = (await cluster.status()).stable
        release = "lax" if ending == "breach" else "good-2" if stable == "good-1" else "good-1"
        await cluster.post("rollout", "start", release=release, retry=True)
        began = time.monotonic()
        while (status := await cluster.status()).state in ("shadow", "canary"):
            with suppress(Refused):  # It ended by itself meanwhile.
                if ending == "kill" and status.state == "canary":
                    await cluster.post("kill", reason="a soak")
                elif ending == "abort" and status.state == "canary":
                    await cluster.post("rollout", "abort")
                elif ending != "breach" and time.monotonic() - began > 8:
                    await cluster.post("rollout", "approve", early=True)
            await asyncio.sleep(1)
        if (status.state == "promoted") != (ending == "promote"):
            raise Invalid(f"a rollout that was to {ending} ended otherwise: {status.reason}")
        endings[ending] += 1


async def _sample(cluster: Cluster, samples: defaultdict[str, list[float]]) -> None:
    async with Store.at(cluster.redis.url) as store, aiohttp.ClientSession() as http:
        while True:
            async with http.get(f"{url(cluster.ports['console'])}/metrics") as page:
                page.raise_for_status()
            for name, child in cluster.services.items():
                samples[f"{name}'s MB"].append(megabytes(child))
            processes = [psutil.Process(child.process.pid) for child in cluster.services.values()]
            samples["open files"].append(sum(process.num_fds() for process in processes))
            sizes = {
                key: await store.redis.memory_usage(key, 0) or 0
                async for key in store.redis.scan_iter(count=1_000)
            }
            trails = [sizes.pop(key.encode(), 0) for key in _TRAILS]
            samples["trail"].append(trails[0] / 1e3)
            samples["Redis's kB, less the trail"].append(sum(sizes.values()) / 1e3)
            await asyncio.sleep(5)
