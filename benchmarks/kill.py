"""From a call to the API's kill to the last request that reaches the candidate."""

import asyncio
import random
import subprocess
import time
from collections.abc import AsyncIterator

import aiohttp
from aiohttp import web
from lastgood.core.model.status import KillReport
from lastgood.runtime.local_kafka import LocalKafka

from . import model
from .clients import Clients
from .cluster import SERVICES, Cluster, url
from .figures import Figure, Invalid, percentile
from .traffic import SERVICE, Requests
from .whole import LASTGOOD

_GATEWAYS = "gateway", "gateway-2", "gateway-3"
_RATE, _KILLS, _COMMANDS = 400, 200, 20
"""Requests a second to each gateway, all of which the candidate serves."""


class _Candidate:
    def __init__(self) -> None:
        self.last_asked_at = 0.0

    async def handle(self, request: web.BaseRequest) -> web.Response:
        self.last_asked_at = time.monotonic()
        return model.honest(request)


async def run(broker: LocalKafka) -> AsyncIterator[Figure]:
    candidate, moments = _Candidate(), random.Random(0)
    async with (
        Cluster(broker, (*SERVICES, *_GATEWAYS[1:])) as cluster,
        model.serving(candidate.handle) as live,
        aiohttp.ClientSession(headers={"Authorization": f"Bearer {cluster.token}"}) as api,
    ):

        async def by_api() -> str:
            address = f"{url(cluster.ports['console'])}/api/v1/services/{SERVICE}/kill"
            async with api.post(address, json={"reason": "a benchmark"}) as response:
                return await response.text()

        async def by_command() -> str:
            command = LASTGOOD, "kill", SERVICE, "--reason=a benchmark", "--json"
            return await asyncio.to_thread(
                subprocess.check_output, command, env=cluster.env, text=True
            )

        fast = await cluster.upstream()
        await cluster.roll_out((fast, fast), (live, fast), stages=[{"canary": 100, "for": "1h"}])
        clients = [
            Clients(cluster.ports[name], Requests(), seed=n) for n, name in enumerate(_GATEWAYS)
        ]
        load = asyncio.gather(*(each.run(_RATE, 3_600) for each in clients))
        await asyncio.sleep(1)  # Producers connect on their first record.
        exposed, answered = [], []
        for kill in [by_api] * _KILLS + [by_command] * _COMMANDS:
            # Each round meets the services' timers at a different point.
            await asyncio.sleep(moments.uniform(0.1, 0.3))
            began = time.monotonic()
            if began - candidate.last_asked_at > 0.1:
                raise Invalid("the candidate was not serving")
            report = KillReport.model_validate_json(await kill())
            answered.append(1_000 * (time.monotonic() - began))
            if not report.changed or len(report.gateways.confirmed) != len(_GATEWAYS):
                raise Invalid(report.message)
            while time.monotonic() - candidate.last_asked_at < 0.1:
                await asyncio.sleep(0.02)
            exposed.append(1_000 * max(candidate.last_asked_at - began, 0))
            await cluster.start_rollout(retry=True)
        for each in clients:
            each.stop()
        await load

    label = f"{_KILLS} kills by API"
    yield Figure(f"{label}: to the last request, median", percentile(exposed[:_KILLS], 50), "ms")
    yield Figure(
        f"{label}: to the last request, p99", percentile(exposed[:_KILLS], 99), "ms", at_most=20
    )
    yield Figure(f"{label}: to the confirmed answer, p99", percentile(answered[:_KILLS], 99), "ms")
    label = f"{_COMMANDS} runs of `lastgood kill`: start to exit"
    yield Figure(f"{label}, median", percentile(answered[_KILLS:], 50), "ms")
    yield Figure(f"{label}, most", max(answered[_KILLS:]), "ms", at_most=400)
