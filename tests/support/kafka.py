import asyncio
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaError
from lastgood.core.bus.kafka import agent, producer
from lastgood.core.bus.kafka.config import KafkaConfig
from lastgood.core.errors import Unavailable
from lastgood.runtime import local_kafka

from .waiting import until

_PATIENT = {"bootstrap_timeout_ms": 30_000, "request_timeout_ms": 30_000}


def needs_kafka():
    try:
        local_kafka.jars()
    except Unavailable as error:
        pytest.skip(str(error))


def local_broker(folder, **options):
    needs_kafka()
    return local_kafka.LocalKafka(folder, **options)


def be_patient(monkeypatch):
    """A cold or crowded broker can take longer to answer than lastgood waits for a dead one."""
    usual = KafkaConfig.client_options

    def patient_producer(**options):
        return KafkaProducer(**options | {"max_block_ms": 30_000})

    monkeypatch.setattr(KafkaConfig, "client_options", lambda config: usual(config) | _PATIENT)
    monkeypatch.setattr(producer, "KafkaProducer", patient_producer)
    monkeypatch.setattr(producer, "_DELIVERY_SECONDS", 60)
    monkeypatch.setattr(agent, "_STOP_SECONDS", 30)


def admin_of(config):
    """Patient too, since one that gives up on its broker leaves a thread and sockets behind."""
    return closing(KafkaAdminClient(**config.client_options() | _PATIENT))


async def has_reader(config, topic, members=1):
    group = f"{config.name(topic)}.readers"

    def is_stable(admin):
        try:
            found = admin.describe_groups([group])[group]
        except KafkaError:
            return False
        return found["group_state"] == "Stable" and len(found["members"]) >= members

    with await asyncio.to_thread(admin_of, config) as admin:
        await until(lambda: asyncio.to_thread(is_stable, admin), timeout=60)


def read_all(config, topic):
    """What a topic of one partition holds now."""
    only = TopicPartition(config.name(topic), 0)
    with closing(KafkaConsumer(**config.client_options())) as consumer:
        consumer.assign([only])
        consumer.seek_to_beginning()
        return [next(consumer).value for _ in range(consumer.end_offsets([only])[only])]
