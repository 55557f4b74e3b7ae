"""lastgood's services as tasks of the test's own loop, on a real Redis and real sockets."""

import asyncio
import itertools
import json
import signal
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import aiohttp
from lastgood.canary import service as canary
from lastgood.canary.assessor import Assessor
from lastgood.console import service as console
from lastgood.core.background import background
from lastgood.core.bus.kafka.bus import KafkaBus
from lastgood.core.bus.seal import Seal, new_key
from lastgood.core.bus.streams import StreamBus
from lastgood.core.model.bundle import Bundle
from lastgood.core.store import Store, keys
from lastgood.gateway import service as gateway
from lastgood.ops import kill, register, report, rollout
from lastgood.ops.context import Context
from lastgood.rollback import service as rollback
from lastgood.runtime.listener import listen, url_of
from lastgood.shadow import service as shadow

from . import documents
from .kafka import has_reader
from .processes import strike
from .upstream import Upstream, honest
from .waiting import until

TOKEN = "a-token-for-tests"
_TOPICS = {"shadow": "exchanges", "canary": "observations", "console": "events"}


def mixed_traffic(n):
    return {"n": n, "hostile": n % 3 == 0}


class System:
    def __init__(self, redis, folder, kafka=None):
        self.redis, self.folder, self.kafka = redis, folder, kafka
        self.seal = Seal([new_key()])
        self.urls, self._tasks = {}, {}
        self._numbers = itertools.count()

    async def __aenter__(self):
        self._cleanup = AsyncExitStack()
        self.store = await self._cleanup.enter_async_context(Store.at(self.redis.url))
        self.http = await self._cleanup.enter_async_context(aiohttp.ClientSession())
        self.bus = StreamBus(self.store.redis)
        if self.kafka:
            self.bus = await self._cleanup.enter_async_context(KafkaBus(self.kafka))
        self.ops = Context(self.store, self.seal, Assessor(self.store), "tester", "admin")
        return self

    async def __aexit__(self, *_):
        async with self._cleanup:
            await self.stop(*sorted(self._tasks, key=lambda name: not name.startswith("gateway")))

    async def start(self, *names, only=None):
        """A name may carry a suffix, as in gateway-2, to run a second of its kind."""
        for name in names:
            self._tasks[name] = asyncio.create_task(self._service(name, only))
        for name in names:
            if name.startswith("gateway"):
                await self.services_at(name)
            elif self.kafka and (kind := name.partition("-")[0]) in _TOPICS:
                await has_reader(self.kafka, _TOPICS[kind], self._running(kind))

    def _running(self, kind):
        return sum(name.startswith(kind) for name in self._tasks)

    def _service(self, name, only):
        kind, parts = name.partition("-")[0], (self.store, self.bus, self.seal)
        if kind in ("gateway", "console"):
            listener = listen("127.0.0.1", 0)
            self.urls[name] = url_of(listener)
            if kind == "console":
                return console.run(*parts, listener, TOKEN)
            return gateway.run(*parts, listener, self.folder / name, only)
        return {"shadow": shadow, "canary": canary, "rollback": rollback}[kind].run(*parts)

    async def stop(self, *names):
        for name in names:
            if task := self._tasks.pop(name, None):
                task.cancel()
                with suppress(asyncio.CancelledError):
                    await task

    def crash_redis(self):
        strike(self.redis.child, signal.SIGKILL)

    def revive_redis(self):
        self.redis.child.start()
        self.redis.wait_until_ready()

    async def services_at(self, name):
        async with self.http.get(f"{self.urls[name]}/_lastgood/healthz") as response:
            return (await response.json())["services"]

    async def upstream(self, behaviour=honest):
        return await self._cleanup.enter_async_context(Upstream(behaviour))

    async def release(self, name, behaviour=honest, service="guard", **fields):
        server = await self.upstream(behaviour)
        await self.apply(releases=[documents.release(name, server.url, service, **fields)])
        return server

    async def apply(self, *, policies=(), releases=()):
        return await register.apply(self.ops, Bundle(policies=policies, releases=releases))

    async def service(self, behaviour=honest, service="guard", manifest=None, **policy):
        """A service whose stable release, v1, is the upstream returned."""
        await self.apply(policies=[documents.policy(service, **policy)])
        stable = await self.release("v1", behaviour, service, **(manifest or {}))
        await self.adopt("v1", service)
        return stable

    async def adopt(self, name, service="guard"):
        await register.adopt(self.ops, service, name)
        await self.in_step(service)

    async def roll_out(self, name, behaviour=honest, service="guard", **fields):
        candidate = await self.release(name, behaviour, service, **fields)
        await rollout.start(self.ops, service, name)
        await self.in_step(service)
        return candidate

    async def promote(self, service="guard"):
        while (await self.status(service)).state != "promoted":
            await rollout.approve(self.ops, service, early=True)
        await self.in_step(service)

    async def kill(self, release=None, service="guard"):
        return await kill.kill(self.ops, service, release, "a test")

    async def status(self, service="guard"):
        return await report.status(self.ops, service)

    async def actions(self, service="guard"):
        return [decision.action for decision in await report.history(self.ops, service)]

    async def status_when(self, condition, service="guard", timeout=60):
        seen = [None]

        async def holds():
            seen[0] = await self.status(service)
            return condition(seen[0])

        try:
            await until(holds, timeout)
        except AssertionError:
            raise AssertionError(f"the status never got there: {seen[0]}") from None
        return seen[0]

    async def ended(self, service="guard"):
        return await self.status_when(lambda s: s.state not in ("shadow", "canary"), service)

    async def counted(self, n, service="guard"):
        """The status once n requests were eligible and none is in flight."""
        return await self.status_when(
            lambda s: s.coverage.eligible >= n and not s.coverage.in_flight, service
        )

    async def in_step(self, service="guard"):
        running = self._running("gateway")
        await self.status_when(lambda s: sum(g.current for g in s.gateways) == running, service)
        if "console" in self._tasks:
            await until(lambda: self._console_knows(service))

    async def _console_knows(self, service):
        revision = (await self.store.services.read(service)).revision
        beats = map(json.loads, await self.store.redis.hvals(keys.GATEWAYS))
        known = [beat["services"].get(service, {}) for beat in beats if not beat["routes"]]
        return any(applied.get("revision") == revision for applied in known)

    async def ask(self, user=None, body=None, service="guard", via="gateway", headers=None):
        """One live request. The response has been read."""
        n = next(self._numbers)
        async with self.http.post(
            f"{self.urls[via]}/{service}/v1/check",
            json=mixed_traffic(n) if body is None else body,
            headers={"X-User-Id": user or f"user-{n}"} | (headers or {}),
        ) as response:
            await response.read()
        return response

    async def who_serves(self, n=60, **options):
        answers = [await self.ask(**options) for _ in range(n)]
        return Counter(answer.headers["X-Lastgood-Release"] for answer in answers)

    @asynccontextmanager
    async def traffic(self, bodies=mixed_traffic, **options):
        """Steady requests, each from a new user. Yields the count of (release, status).

        The last ones are seen through, since a client that leaves is a gap in the evidence.
        """
        seen, numbers, flowing = Counter(), itertools.count(), True

        async def client():
            while flowing:
                answer = await self.ask(body=bodies(next(numbers)), **options)
                seen[answer.headers.get("X-Lastgood-Release"), answer.status] += 1
                await asyncio.sleep(0.004)

        async with background() as tasks:
            clients = [tasks.create_task(client()) for _ in range(4)]
            yield seen
            flowing = False
            await asyncio.wait(clients)
