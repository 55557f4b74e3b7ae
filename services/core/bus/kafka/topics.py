"""Creates a topic with the partitions and retention that it needs, unless someone else has."""

from contextlib import closing, suppress

from kafka.errors import KafkaError, TopicAlreadyExistsError

from ...errors import Unavailable
from .. import RETENTION, Topic
from .admin import Admin
from .config import KafkaConfig


def ensure(config: KafkaConfig, topic: Topic) -> None:
    """Blocks, so call it on a thread."""
    name = config.name(topic)
    try:
        with closing(Admin(**config.client_options())) as admin:
            if name in admin.list_topics():
                return
            if not config.create_topics:
                raise Unavailable(
                    f"the topic {name} does not exist, and LASTGOOD_KAFKA_CREATE_TOPICS is false"
                )
            with suppress(TopicAlreadyExistsError):
                admin.create_topics({name: _layout(config, topic)}, wait_for_metadata=True)
    except (KafkaError, OSError) as error:
        raise Unavailable(f"Kafka at {config.brokers}: {error}") from None


def _layout(config: KafkaConfig, topic: Topic) -> dict[str, object]:
    retention = RETENTION[topic] * 1000
    return {
        # Decisions are few, and their readers need them in order.
        "num_partitions": 1 if topic == "decisions" else config.partitions,
        "replication_factor": config.replication,
        # Kafka deletes only closed segments, and by default closes one a week.
        "configs": {"retention.ms": str(retention), "segment.ms": str(retention // 10)},
    }
