"""Real `lastgood serve` processes on a real Redis and broker, with a rollout under way."""

import asyncio
import os
import secrets
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

from kafka import KafkaAdminClient
from kafka.errors import KafkaError
from lastgood.console.client import Client
from lastgood.core.bus import Topic
from lastgood.core.bus.kafka.config import KafkaConfig
from lastgood.core.bus.seal import new_key
from lastgood.core.model.status import Status
from lastgood.runtime.child import Child, stop
from lastgood.runtime.embedded import EmbeddedRedis
from lastgood.runtime.local_kafka import LocalKafka, free_ports

from . import nginx, traffic
from .figures import Invalid
from .processes import listening
from .traffic import BASELINE, CANDIDATE, SERVICE

SERVICES = "gateway", "shadow", "canary", "rollback", "console"
_READS: dict[str, Topic] = {"shadow": "exchanges", "canary": "observations", "console": "events"}


class Cluster:
    def __init__(self, broker: LocalKafka | None, services: tuple[str, ...] = SERVICES) -> None:
        """Without a broker, records travel on Redis Streams."""
        prefix = f"{secrets.token_hex(4)}."
        self.kafka = KafkaConfig(brokers=broker.address, prefix=prefix) if broker else None
        self.ports = dict(zip(services, free_ports(len(services)), strict=True))
        self.services: dict[str, Child] = {}
        self._children: list[Child] = []
        self.token = secrets.token_urlsafe()
        self._console = Client(url(self.ports["console"]), self.token, "benchmark")

    async def __aenter__(self) -> Self:
        with ExitStack() as cleanup:
            self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            self.redis = cleanup.enter_context(EmbeddedRedis(self.folder / "redis"))
            cleanup.callback(stop, self._children, patience=3)
            await self._serve()
            self._cleanup = cleanup.pop_all()
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure and issubclass(failure, Exception):
            print((self.folder / "services.log").read_text()[-2_000:], file=sys.stderr)
            for child in self._children:
                if not child.alive:
                    print(f"{child.name} exited with {child.process.returncode}", file=sys.stderr)
        self._cleanup.close()

    async def add(self, start: Callable[[Path, int], Child]) -> tuple[Child, int]:
        """Start a server, given a folder and a port, that lasts as long as the cluster."""
        [port] = free_ports(1)
        self._children.append(child := start(self.folder, port))
        await listening(child, port)
        return child, port

    async def upstream(self) -> int:
        """The port of a new release that answers at once."""
        return (await self.add(nginx.release))[1]

    async def roll_out(
        self, baseline: tuple[int, int], candidate: tuple[int, int] | None = None, **policy: Any
    ) -> str:
        """Each release is a live port and a shadow port. Returns the rollout's id."""
        releases = [
            {"manifest": traffic.manifest(name, *map(url, ports))}
            for name, ports in ((BASELINE, baseline), (CANDIDATE, candidate or baseline))
        ]
        await self.apply(traffic.policy(**policy), releases)
        await self.post("adopt", release=BASELINE)
        return await self.start_rollout()

    async def apply(self, policy: dict[str, Any], releases: list[dict[str, Any]]) -> None:
        await asyncio.to_thread(self._console.post, "apply", policies=[policy], releases=releases)

    async def routed(self) -> Status:
        return await self.status_when("every gateway to follow", _is_routed)

    async def start_rollout(self, retry: bool = False) -> str:
        await self.post("rollout", "start", release=CANDIDATE, retry=retry)
        status = await self.routed()
        assert status.rollout
        return status.rollout

    async def post(self, *path: str, **body: Any) -> Any:
        return await asyncio.to_thread(self._console.post, "services", SERVICE, *path, **body)

    async def status(self) -> Status:
        return Status.model_validate(
            await asyncio.to_thread(self._console.get, "services", SERVICE)
        )

    async def running(self) -> Status:
        """The status of a rollout that must still be under way."""
        status = await self.status()
        if status.hold or status.state not in ("shadow", "canary"):
            raise Invalid(f"the rollout stopped: {status.hold or status.reason}")
        return status

    async def status_when(self, what: str, condition: Callable[[Status], bool]) -> Status:
        async def holds() -> bool:
            return condition(await self.status())

        await until(what, holds)
        return await self.status()

    async def counted(self, requests: int) -> Status:
        """The status, once this many requests have been accounted for."""
        await self.status_when(
            f"the count of {requests:,} requests",
            lambda status: status.coverage.eligible >= requests and not status.coverage.in_flight,
        )
        return await self.running()

    async def _serve(self) -> None:
        env = {name: value for name, value in os.environ.items() if "LASTGOOD_" not in name}
        env |= {
            "LASTGOOD_REDIS_URL": self.redis.url,
            "LASTGOOD_URL": self._console.url,
            "LASTGOOD_TOKEN": self.token,
            "LASTGOOD_SEAL_KEY": new_key(),
            "LASTGOOD_DATA_DIR": str(self.folder),
        }
        if self.kafka:
            env["LASTGOOD_KAFKA_BROKERS"] = self.kafka.brokers
            env["LASTGOOD_KAFKA_PREFIX"] = self.kafka.prefix
        self.env = env
        for name, port in self.ports.items():
            kind = name.partition("-")[0]
            command = [sys.executable, "-m", "lastgood", "serve", kind, f"--port={port}"]
            command += [f"--service={SERVICE}"] if kind == "gateway" else []
            self.services[name] = Child(name, command, env=env, log=self.folder / "services.log")
            self._children.append(self.services[name])
        for name, child in self.services.items():
            await listening(child, self.ports[name])
        if self.kafka:
            with closing(KafkaAdminClient(**self.kafka.client_options())) as admin:
                for name in self.services.keys() & _READS:
                    joined = partial(_is_stable, admin, f"{self.kafka.name(_READS[name])}.readers")
                    await until(f"{name} to join its group", partial(asyncio.to_thread, joined))


def url(port: int) -> str:
    return f"http://127.0.0.1:{port}"


async def until(what: str, condition: Callable[[], Awaitable[bool]]) -> None:
    deadline = time.monotonic() + 30
    while not await condition():
        if time.monotonic() > deadline:
            raise Invalid(f"waited 30 s for {what}")
        await asyncio.sleep(0.05)


def _is_routed(status: Status) -> bool:
    return bool(status.gateways) and all(gateway.current for gateway in status.gateways)


def _is_stable(admin: KafkaAdminClient, group: str) -> bool:
    with suppress(KafkaError):
        return bool(admin.describe_groups([group])[group]["group_state"] == "Stable")
    return False
