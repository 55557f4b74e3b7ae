"""Kafka behind the Bus interface."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Self

from ...outage import Outage
from .. import Handler, Topic
from . import topics
from .config import KafkaConfig
from .producer import Producer


class KafkaBus:
    """It connects when first used, so a service starts, and a gateway serves, without a broker."""

    def __init__(self, config: KafkaConfig) -> None:
        self._config = config
        self._producer = Producer(config)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._producer.close()

    async def send(self, topic: Topic, records: Sequence[bytes]) -> None:
        await self._producer.send(topic, records)

    async def consume(self, topic: Topic, handle: Handler) -> None:
        from . import agent  # A gateway only produces, and Faust is large.

        outage = Outage(f"read {topic}")
        while True:
            await outage.outlast(partial(asyncio.to_thread, topics.ensure, self._config, topic))
            with outage:
                await agent.run(self._config, topic, handle)
            await asyncio.sleep(1)
