"""The gateway, and a kill, while the broker is stopped for a minute."""

import asyncio
import os
import signal
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from lastgood.core.background import background
from lastgood.runtime.child import Child
from lastgood.runtime.local_kafka import LocalKafka

from . import nginx
from .clients import Clients, Reply
from .cluster import Cluster
from .figures import Figure, Invalid, percentile
from .processes import apart, megabytes
from .traffic import CANDIDATE, Requests

_RATE = 2_000
_NORMAL, _FROZEN, _FILLED = 20, 60, 15
"""Seconds. By the last, the gateway's bounded queue for the broker is full."""


async def run(broker: LocalKafka) -> AsyncIterator[Figure]:
    async with Cluster(broker) as cluster:
        upstream, live = await cluster.add(nginx.release)
        # Otherwise the watchdog would withdraw the candidate before the kill could.
        await cluster.roll_out((live, await cluster.upstream()), blind_after="10m")
        gateway, clients = (
            cluster.services["gateway"],
            Clients(cluster.ports["gateway"], Requests()),
        )
        # The workers fall idle in the freeze. On the requests' core, that would flatter it.
        with apart(gateway.process.pid, upstream.process.pid):
            os.sched_setaffinity(0, os.sched_getaffinity(gateway.process.pid))
            await clients.run(_RATE, 3)
            normal = _p99(await clients.run(_RATE, _NORMAL))
            memory = [megabytes(gateway)]
            with _stopped(broker.child):
                async with background(_sample(gateway, memory)):
                    frozen = _p99(await clients.run(_RATE, _FROZEN))
                skipped = (await cluster.running()).coverage.skipped.get("bus_full", 0)
                kill = await _kill(cluster, clients)

    yield Figure(f"p99 at {_RATE:,}/s, normal", normal, "ms")
    yield Figure("p99, frozen", frozen, "ms")
    yield Figure("p99, frozen over normal", 100 * (frozen / normal - 1), "%", at_most=20)
    yield Figure("gateway memory, normal", memory[0], "MB")
    yield Figure("gateway memory, most while frozen", max(memory), "MB", at_most=200)
    growth = 100 * (max(memory[_FILLED:]) / memory[_FILLED] - 1)
    yield Figure(f"gateway memory, growth after the first {_FILLED} s", growth, "%", at_most=5)
    yield Figure("exchanges reported as skipped", skipped)
    for figure in kill:
        yield figure


async def _kill(cluster: Cluster, clients: Clients) -> list[Figure]:
    load = asyncio.create_task(clients.run(_RATE, 4))
    await asyncio.sleep(1)
    asked = time.monotonic()
    await cluster.post("kill", reason="a benchmark")
    confirmed = time.monotonic()
    replies = await load
    served = [reply.sent for reply in replies if reply.release == CANDIDATE]
    if not served or replies[-1].sent < confirmed:
        raise Invalid("the load did not span the kill")
    late = sum(sent > confirmed for sent in served)
    return [
        Figure("kill while frozen: confirmed in", 1_000 * (confirmed - asked), "ms"),
        Figure("kill while frozen: later requests to the candidate", late, at_most=0),
    ]


@contextmanager
def _stopped(child: Child) -> Iterator[None]:
    child.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        child.process.send_signal(signal.SIGCONT)


async def _sample(child: Child, memory: list[float]) -> None:
    while True:
        await asyncio.sleep(1)
        memory.append(await asyncio.to_thread(megabytes, child))


def _p99(replies: list[Reply]) -> float:
    return 1_000 * percentile((reply.answered - reply.sent for reply in replies), 99)
