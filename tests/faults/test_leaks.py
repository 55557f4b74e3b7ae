"""An outage of any length is a run of failed tries, so a try must leave nothing behind."""

import asyncio
import gc
import logging
import signal
import threading
import uuid

import faust
import psutil
import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.errors import CommitFailedError
from kafka import KafkaAdminClient, KafkaProducer
from lastgood.core.background import background
from lastgood.core.bus.kafka import agent, topics
from lastgood.core.bus.kafka.bus import KafkaBus
from lastgood.core.bus.kafka.config import KafkaConfig
from lastgood.core.errors import Unavailable
from lastgood.core.outage import Outage

from ..support.kafka import local_broker
from ..support.processes import strike
from ..support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(180)]


def census():
    gc.collect()
    clients = faust.App, KafkaAdminClient, KafkaProducer
    threads = [thread.name for thread in threading.enumerate()]
    return {
        "tasks": len(asyncio.all_tasks()),
        "threads": sum(not name.startswith("uvloop_") for name in threads),  # That pool is capped.
        "descriptors": psutil.Process().num_fds(),
        "clients": sum(issubclass(type(item), clients) for item in gc.get_objects()),
    }


async def back_to(before):
    def excess():
        return {name: n - before[name] for name, n in census().items() if n > before[name]}

    try:
        await until(lambda: not excess(), timeout=30)
    except AssertionError:
        raise AssertionError(
            f"left behind: {excess()}, of {threading.enumerate()} and {asyncio.all_tasks()}"
        ) from None


async def deliver(bus, record):
    """As an outbox does. A broker that is new, or that a freeze has fenced, refuses for a while."""
    await Outage("send").outlast(lambda: bus.send("exchanges", [record]))


@pytest.fixture(autouse=True)
def no_captured_logs():
    """pytest keeps each log record, and with it whatever its traceback refers to."""
    logging.disable()
    yield
    logging.disable(logging.NOTSET)


@pytest.fixture
def own_broker(tmp_path):
    with local_broker(tmp_path) as broker:
        yield broker


async def test_a_producer_outlasts_a_frozen_broker_and_leaves_nothing_behind(own_broker):
    before = census()
    async with KafkaBus(KafkaConfig(brokers=own_broker.address, partitions=1)) as bus:
        await deliver(bus, b"before")
        strike(own_broker.child, signal.SIGSTOP)
        for _ in range(2):  # The first fails to deliver, and the second to connect.
            with pytest.raises(Unavailable):
                await bus.send("exchanges", [b"during"] * 16)
        strike(own_broker.child, signal.SIGCONT)
        await deliver(bus, b"after")

    await back_to(before)


async def test_a_faust_app_that_stops_or_cannot_start_without_its_broker_leaves_nothing(own_broker):
    config = KafkaConfig(brokers=own_broker.address, partitions=1)
    before = census()

    async def handle(record):
        received.append(record)

    for blow in (signal.SIGSTOP, signal.SIGKILL):
        received = []
        config = config.model_copy(update={"prefix": uuid.uuid4().hex})
        async with KafkaBus(config) as bus, background(bus.consume("exchanges", handle)):
            await deliver(bus, b"one")
            await until(received.__len__)
            strike(own_broker.child, blow)
        await back_to(before)
        strike(own_broker.child, signal.SIGCONT)

    for _ in range(3):
        with pytest.raises(Unavailable):
            await agent.run(config, "exchanges", handle)
    with pytest.raises(Unavailable):  # A socket that it left unclosed would warn, and so fail.
        await asyncio.to_thread(topics.ensure, config, "exchanges")
    await back_to(before)


async def test_a_faust_app_that_crashes_is_replaced_and_leaves_nothing(kafka, monkeypatch):
    async def refuse(*_):
        raise CommitFailedError("the coordinator has gone")

    async def handle(record):
        received.append(record)

    monkeypatch.setattr(AIOKafkaConsumer, "commit", refuse)
    before, received = census(), []
    async with KafkaBus(kafka) as bus, background(bus.consume("exchanges", handle)):
        await bus.send("exchanges", [b"never committed"])
        await until(lambda: len(received) >= 4, timeout=90)

    await back_to(before)
