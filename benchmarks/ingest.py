"""What a console carries for an app that has no gateway: events, and choices of release."""

import asyncio
import itertools
import json
import time
from collections.abc import AsyncIterator, Callable
from datetime import UTC, datetime

import aiohttp
from lastgood.runtime.local_kafka import LocalKafka

from . import traffic
from .cluster import Cluster, url
from .figures import Figure, Invalid, percentile
from .processes import cpu_seconds
from .traffic import BASELINE, ROUTE, SERVICE, Requests

_CLIENTS, _CALLS = 4, 1_000
_SIZES = 1, 10
"""Events in a call."""


async def run(broker: LocalKafka | None) -> AsyncIterator[Figure]:
    numbers, requests = itertools.count(), Requests()
    answer = {"release": BASELINE, "status": 200, "seconds": 0.1, "body": traffic.answer("allow")}

    def event() -> dict[str, object]:
        request = {"path": f"{ROUTE}?case=001", "body": requests.body().decode()}
        n, now = next(numbers), datetime.now(UTC).isoformat()
        known = {"id": f"e{n}", "service": SERVICE, "time": now, "unit": f"user-{n}"}
        return known | {"request": request, "answer": answer}

    def user() -> object:
        return {"context": {"targetingKey": f"user-{next(numbers)}"}}

    async with Cluster(broker) as cluster:
        upstream, sent = await cluster.upstream(), 0
        await cluster.roll_out((upstream, upstream))
        path = f"/ofrep/v1/evaluate/flags/{SERVICE}"
        for figure in await _post(cluster, "OpenFeature evaluations", path, user, 1):
            yield figure
        for size in _SIZES:
            name, sent = f"events, {size} in a call", sent + size * _CALLS

            def events(size: int = size) -> object:
                return [event() for _ in range(size)]

            for figure in await _post(cluster, name, "/api/v1/events", events, size):
                yield figure
        if (compared := (await cluster.counted(sent)).coverage.compared) != sent:
            raise Invalid(f"{compared:,} of {sent:,} events were compared")


async def _post(
    cluster: Cluster, name: str, path: str, body: Callable[[], object], size: int
) -> tuple[Figure, Figure]:
    console, times = cluster.services["console"], []
    headers = {"Authorization": f"Bearer {cluster.token}", "Content-Type": "application/json"}

    async def client(http: aiohttp.ClientSession) -> None:
        for _ in range(_CALLS // _CLIENTS):
            data, began = json.dumps(body()), time.perf_counter()
            async with http.post(path, data=data) as response:
                reply = await response.text()
            if not response.ok:
                raise Invalid(f"{path} answered {response.status}: {reply}")
            times.append(1_000 * (time.perf_counter() - began))

    async with aiohttp.ClientSession(url(cluster.ports["console"]), headers=headers) as http:
        before = cpu_seconds(console)
        await asyncio.gather(*(client(http) for _ in range(_CLIENTS)))
        rate = _CALLS * size / (cpu_seconds(console) - before)
    return (
        Figure(f"{name}: per CPU-second", rate),
        Figure(f"{name}: median call", percentile(times, 50), "ms"),
    )
