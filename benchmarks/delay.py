"""How long after its answer a request is counted, at low traffic and at high."""

from collections.abc import AsyncIterator

from lastgood.core.background import background
from lastgood.runtime.local_kafka import LocalKafka

from .clients import Clients
from .cluster import Cluster
from .figures import Figure, percentile
from .probes import SLICES, Probes
from .traffic import Requests

_LOADS = (5, 20, 1), (3_000, 12, 75)
"""Requests a second, seconds, and one in how many is a probe."""


async def run(broker: LocalKafka | None) -> AsyncIterator[Figure]:
    async with Cluster(broker) as cluster:
        upstream, requests = await cluster.upstream(), Requests()
        await cluster.roll_out((upstream, upstream), slices=SLICES)
        # Producers connect on their first record, which happens once in a process's life.
        warm_up = await Clients(cluster.ports["gateway"], requests).run(50, 0.5)
        await cluster.counted(len(warm_up))
        for rate, seconds, one_in in _LOADS:
            await cluster.post("rollout", "abort")
            probes = Probes(cluster.redis.url, await cluster.start_rollout(), one_in)
            async with background(probes.watch()):
                clients = Clients(cluster.ports["gateway"], requests, probes.tag)
                replies = await clients.run(rate, seconds)
                delays = await probes.delays((reply.tag, reply.answered) for reply in replies)
            await cluster.running()
            name = f"answer to count at {rate:,}/s, {len(delays)} probes"
            yield Figure(f"{name}: median", percentile(delays, 50), "ms")
            yield Figure(f"{name}: p99", percentile(delays, 99), "ms", at_most=500)
