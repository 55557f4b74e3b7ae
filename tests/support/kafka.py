import asyncio
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.errors import KafkaError
from lastgood.core.errors import Unavailable
from lastgood.runtime import local_kafka

from .waiting import until


def needs_kafka():
    try:
        local_kafka.jars()
    except Unavailable as error:
        pytest.skip(str(error))


def local_broker(folder, **options):
    needs_kafka()
    return local_kafka.LocalKafka(folder, **options)


async def has_reader(config, topic, members=1):
    group = f"{config.name(topic)}.readers"

    def is_stable(admin):
        try:
            found = admin.describe_groups([group])[group]
        except KafkaError:
            return False
        return found["group_state"] == "Stable" and len(found["members"]) >= members

    with closing(await asyncio.to_thread(KafkaAdminClient, **config.client_options())) as admin:
        await until(lambda: asyncio.to_thread(is_stable, admin), timeout=60)


def read_all(config, topic):
    """What a topic of one partition holds now."""
    with closing(KafkaConsumer(**config.client_options(), consumer_timeout_ms=500)) as consumer:
        consumer.assign([TopicPartition(config.name(topic), 0)])
        consumer.seek_to_beginning()
        return [message.value for message in consumer]
