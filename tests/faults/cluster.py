"""`lastgood serve` processes on a real broker and a real Redis, and ways to hurt them."""

import asyncio
import os
import signal
from contextlib import AsyncExitStack

from kafka.errors import KafkaError
from lastgood.console.client import Client
from lastgood.core.bus.kafka.config import KafkaConfig
from lastgood.core.bus.seal import new_key
from lastgood.core.store import Store
from lastgood.runtime.child import Child, stop
from lastgood.runtime.embedded import EmbeddedRedis
from lastgood.runtime.listener import listen, url_of

from ..support.kafka import admin_of, local_broker
from ..support.processes import LASTGOOD, strike
from ..support.system import TOKEN
from ..support.waiting import until

PATIENCE = 120
_TOPICS = {"shadow": "exchanges", "canary": "observations", "console": "events"}


def _kind(name):
    return name.partition("-")[0]


class Cluster:
    """A name may carry a suffix, as in shadow-2. `kafka` and `redis` name the servers."""

    def __init__(self, folder):
        self.folder, self.children, self.urls = folder, {}, {}

    async def __aenter__(self):
        async with AsyncExitStack() as cleanup:
            self.broker = cleanup.enter_context(local_broker(self.folder / "kafka"))
            self.redis = cleanup.enter_context(EmbeddedRedis(self.folder / "redis"))
            self.store = await cleanup.enter_async_context(Store.at(self.redis.url))
            self.children |= {"kafka": self.broker.child, "redis": self.redis.child}
            cleanup.callback(lambda: stop(self.children.values(), patience=0))
            await self._spare_the_disk()
            self._cleanup = cleanup.pop_all()
        self.kafka = KafkaConfig(brokers=self.broker.address, partitions=6)
        self._env = os.environ | {
            "LASTGOOD_KAFKA_BROKERS": self.kafka.brokers,
            "LASTGOOD_KAFKA_PARTITIONS": str(self.kafka.partitions),
            "LASTGOOD_REDIS_URL": self.redis.url,
            "LASTGOOD_SEAL_KEY": new_key(),
            "LASTGOOD_TOKEN": TOKEN,
        }
        return self

    async def __aexit__(self, kind, *_):
        await self._cleanup.aclose()
        for name in self.urls if kind else ():
            print(f"--- {name}\n{self.log(name)[-3_000:]}")

    def start(self, *names):
        """Each gets a new port, on which connections wait until it is ready."""
        for name in names:
            with listen("127.0.0.1", 0) as listener:
                self.urls[name] = url_of(listener)
                self.children[name] = Child(
                    name,
                    [LASTGOOD, "serve", _kind(name), f"--fd={listener.fileno()}"],
                    env=self._env | {"LASTGOOD_DATA_DIR": str(self.folder / name)},
                    descriptors=[listener.fileno()],
                    log=self.folder / f"{name}.log",
                )

    async def revive(self, name):
        server = {"kafka": self.broker, "redis": self.redis}[name]
        server.child.start()
        await asyncio.to_thread(server.wait_until_ready)
        await self._spare_the_disk()

    async def _spare_the_disk(self):
        """A killed process loses no write either way, and a slow sync would be one more outage."""
        await self.store.redis.config_set("appendfsync", "no")

    def send(self, name, number):
        strike(self.children[name], number)

    async def end(self, name, number=signal.SIGKILL, timeout=PATIENCE):
        """Returns its exit code."""
        self.send(name, number)
        await until(lambda: not self.children[name].alive, timeout)
        return self.children[name].process.returncode

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    async def get(self, *path, **options):
        return await asyncio.to_thread(self._client.get, *path, **options)

    async def post(self, *path, **body):
        return await asyncio.to_thread(self._client.post, *path, **body)

    @property
    def _client(self):
        return Client(self.urls["console"], TOKEN, "tester")

    async def balanced(self, *kinds, frozen=0):
        """Wait until each kind's consumer group holds as many members as are running."""

        def members(kind):
            group = f"{self.kafka.name(_TOPICS[kind])}.readers"
            try:
                with admin_of(self.kafka) as admin:
                    found = admin.describe_groups([group])[group]
            except KafkaError:
                return None
            return len(found["members"]) if found["group_state"] == "Stable" else None

        async def is_balanced():
            await asyncio.sleep(0.1)  # Each look is a new connection to the broker.
            for kind in kinds:
                running = sum(c.alive for name, c in self.children.items() if _kind(name) == kind)
                if await asyncio.to_thread(members, kind) != running - frozen:
                    return False
            return True

        await until(is_balanced, PATIENCE)
