"""What a shadow and a canary worker do with a second of CPU, and every process's memory."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator
from contextlib import closing

import msgspec
from kafka import KafkaConsumer, TopicPartition
from lastgood.core.bus.kafka.bus import KafkaBus
from lastgood.core.bus.kafka.config import KafkaConfig
from lastgood.core.model.events import Observations, tick_of
from lastgood.runtime.local_kafka import LocalKafka
from msgspec.structs import replace

from .clients import Clients
from .cluster import Cluster
from .figures import Figure
from .processes import cpu_seconds, megabytes
from .traffic import Requests

_REQUESTS, _SECONDS = 3_000, 2.5
"""A second, and for how long at first; nine times as much follows."""
_BURST = 75_000
_FLAT = 10
"""Percent of growth."""


async def run(broker: LocalKafka | None) -> AsyncIterator[Figure]:
    async with Cluster(broker) as cluster:
        upstream = await cluster.upstream()
        await cluster.roll_out((upstream, upstream))
        async for figure in _shadow(cluster):
            yield figure
        if cluster.kafka:  # A stream keeps nothing that could be sent again.
            async for figure in _canary(cluster, cluster.kafka):
                yield figure


async def _shadow(cluster: Cluster) -> AsyncIterator[Figure]:
    clients, shadow = Clients(cluster.ports["gateway"], Requests()), cluster.services["shadow"]
    sent = len(await clients.run(_REQUESTS, _SECONDS))
    before = (await cluster.counted(sent)).coverage
    memory = {name: megabytes(child) for name, child in cluster.services.items()}
    cpu = cpu_seconds(shadow)
    sent += len(await clients.run(_REQUESTS, 9 * _SECONDS))
    after = (await cluster.counted(sent)).coverage
    rate = (after.compared - before.compared) / (cpu_seconds(shadow) - cpu)
    yield Figure("shadow: pairs per CPU-second", rate, at_least=8_000)
    yield Figure(f"shadow: compared, of {sent:,} requests", 100 * after.compared / sent, "%")
    for name, child in cluster.services.items():
        if name != "canary":
            for figure in _memory(name, memory[name], megabytes(child)):
                yield figure


async def _canary(cluster: Cluster, kafka: KafkaConfig) -> AsyncIterator[Figure]:
    canary, redis = cluster.services["canary"], cluster.redis.child
    batches = await asyncio.to_thread(_emitted, kafka)
    async with KafkaBus(kafka) as bus:
        replay = _Replay(cluster, bus, batches)
        await replay.run(bursts=1)
        memory, cpu, redis_cpu = megabytes(canary), cpu_seconds(canary), cpu_seconds(redis)
        counted = await replay.run(bursts=9)
        rate = counted / (cpu_seconds(canary) - cpu)
        redis_rate = counted / (cpu_seconds(redis) - redis_cpu)
    size = sum(len(batch.observations) for batch in batches) / len(batches)
    yield Figure("canary: observations per CPU-second", rate, at_least=150_000)
    yield Figure("canary: observations per CPU-second of Redis", redis_rate)
    yield Figure("canary: observations in a batch", size)
    for figure in _memory("canary", memory, megabytes(canary)):
        yield figure


def _memory(name: str, before: float, after: float) -> tuple[Figure, Figure]:
    growth = 100 * (after / before - 1)
    return (
        Figure(f"{name}: memory", after, "MB", at_most=200),
        Figure(f"{name}: growth over ten times the traffic", growth, "%", at_most=_FLAT),
    )


def _emitted(config: KafkaConfig) -> list[Observations]:
    """Every batch that the shadow worker sent."""
    topic = config.name("observations")
    with closing(KafkaConsumer(**config.client_options(), consumer_timeout_ms=1_500)) as consumer:
        consumer.assign([TopicPartition(topic, n) for n in range(config.partitions)])
        consumer.seek_to_beginning()
        return [msgspec.msgpack.decode(record.value, type=Observations) for record in consumer]


class _Replay:
    """Sends real batches again, with new ids and times, as dozens of shadow workers would."""

    def __init__(self, cluster: Cluster, bus: KafkaBus, batches: list[Observations]) -> None:
        self._cluster, self._bus = cluster, bus
        self._batches = enumerate(itertools.cycle(batches))

    async def run(self, bursts: int) -> int:
        """Returns how many observations it sent. Each burst is counted before the next goes."""
        before, sent = (await self._cluster.running()).coverage.eligible, 0
        for _ in range(bursts):
            enough = sent + _BURST
            while sent < enough:
                batches = [self._renewed(*next(self._batches)) for _ in range(16)]
                await self._bus.send("observations", [msgspec.msgpack.encode(b) for b in batches])
                sent += sum(len(batch.observations) for batch in batches)
            await self._cluster.counted(before + sent)
        return sent

    def _renewed(self, sequence: int, batch: Observations) -> Observations:
        shift = tick_of(time.time()) - batch.observations[-1].tick
        moved = [replace(seen, tick=seen.tick + shift) for seen in batch.observations]
        return replace(batch, producer="replay", sequence=sequence, observations=moved)
