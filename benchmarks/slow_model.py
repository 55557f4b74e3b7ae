"""One shadow worker, and a candidate that takes two seconds and sometimes hangs."""

import asyncio
import random
import time
from collections.abc import AsyncIterator

from aiohttp import web
from lastgood.core.background import background
from lastgood.runtime.local_kafka import LocalKafka

from . import model
from .clients import Clients
from .cluster import Cluster
from .figures import Figure, percentile
from .probes import SLICES, Probes
from .traffic import Requests

_RATE, _SECONDS = 280, 8
"""More than 500 calls of two seconds can keep up with."""
_HANGS = 0.02


class _Candidate:
    def __init__(self) -> None:
        self.calls = self.hung = self.in_flight = self.most_in_flight = 0
        self.answers: list[tuple[str | None, float]] = []
        self._random = random.Random(0)

    async def handle(self, request: web.BaseRequest) -> web.Response:
        self.calls += 1
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            if self._random.random() < _HANGS:
                self.hung += 1
                await asyncio.Future()
            await asyncio.sleep(2)
            self.answers.append((request.headers.get("X-Tag"), time.monotonic()))
            return model.honest(request)
        finally:
            self.in_flight -= 1


async def run(broker: LocalKafka) -> AsyncIterator[Figure]:
    candidate = _Candidate()
    async with Cluster(broker) as cluster, model.serving(candidate.handle) as slow:
        fast = await cluster.upstream()
        stages = [{"shadow": 100, "for": "1h"}]
        rollout = await cluster.roll_out(
            (fast, fast), (slow, slow), slices=SLICES, stages=stages, checks={"latency": False}
        )
        probes = Probes(cluster.redis.url, rollout, one_in=5)
        async with background(probes.watch()):
            await Clients(cluster.ports["gateway"], Requests(), probes.tag).run(_RATE, _SECONDS)
            delays = await probes.delays(candidate.answers)
        await cluster.running()
        yield Figure("slow model: most calls in flight", candidate.most_in_flight, at_least=500)
        yield Figure(f"slow model: calls that hung, of {candidate.calls:,}", candidate.hung)
        p99 = percentile(delays, 99)
        yield Figure("slow model: its other answers to count, p99", p99, "ms", at_most=500)
