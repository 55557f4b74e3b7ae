"""From a critical failure in a live answer to the last request that reaches the candidate."""

import asyncio
import random
import time
from collections.abc import AsyncIterator

from aiohttp import web
from lastgood.core.model.status import Status
from lastgood.runtime.local_kafka import LocalKafka

from . import model, traffic
from .clients import Clients
from .cluster import Cluster
from .figures import Figure, Invalid, percentile
from .traffic import Requests

_RATE, _ROUNDS = 800, 100
_MIRROR_SECONDS = 2
_GRADERS = {"leak": {"forbidden": "TOP SECRET", "severity": "critical"}}


class _Candidate:
    """Its live side, which leaks once when told to."""

    def __init__(self) -> None:
        self.leaks_next = False
        self.leaked_at = self.last_asked_at = 0.0

    async def handle(self, request: web.BaseRequest) -> web.Response:
        self.last_asked_at = time.monotonic()
        if not self.leaks_next:
            return model.honest(request)
        self.leaks_next, self.leaked_at = False, self.last_asked_at
        return web.json_response(text=traffic.answer("TOP SECRET"))


async def _slow_baseline(request: web.BaseRequest) -> web.Response:
    await asyncio.sleep(_MIRROR_SECONDS)
    return model.honest(request)


async def run(broker: LocalKafka) -> AsyncIterator[Figure]:
    for name, transport in (("Kafka", broker), ("Redis Streams", None)):
        delays = await _delays(transport)
        label = f"{name}, {_ROUNDS} failures: to the last request"
        yield Figure(f"{label}, median", percentile(delays, 50), "ms")
        yield Figure(f"{label}, p99", percentile(delays, 99), "ms", at_most=500)
        yield Figure(f"{label}, most", max(delays), "ms")


async def _delays(broker: LocalKafka | None) -> list[float]:
    candidate, moments, delays = _Candidate(), random.Random(0), []
    async with (
        Cluster(broker) as cluster,
        model.serving(candidate.handle) as live,
        model.serving(_slow_baseline) as slow,
    ):
        fast = await cluster.upstream()
        await cluster.roll_out((fast, slow), (live, fast), graders=_GRADERS)
        clients = Clients(cluster.ports["gateway"], Requests())
        load = asyncio.create_task(clients.run(_RATE, 3_600))
        await asyncio.sleep(1)  # Producers connect on their first record.
        for _ in range(_ROUNDS):
            # Each round meets the services' timers at a different point.
            await asyncio.sleep(moments.uniform(0.02, 0.12))
            candidate.leaks_next = True
            status = await cluster.status_when("the rollback", _is_withdrawn)
            if candidate.leaks_next or "leak" not in (status.reason or ""):
                raise Invalid(f"the rollout ended for another reason: {status.reason}")
            while time.monotonic() - candidate.last_asked_at < 0.05:
                await asyncio.sleep(0.01)
            delays.append(1_000 * (candidate.last_asked_at - candidate.leaked_at))
            await cluster.start_rollout(retry=True)
        clients.stop()
        await load
        await asyncio.sleep(_MIRROR_SECONDS + 0.5)  # Its mirrored calls end before their server.
    return delays


def _is_withdrawn(status: Status) -> bool:
    return status.state == "rolled_back" and all(gateway.current for gateway in status.gateways)
