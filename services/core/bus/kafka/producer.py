"""kafka-python's producer, on a thread of its own, since any of its calls may block."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from kafka import KafkaProducer
from kafka.errors import KafkaError, MessageSizeTooLargeError, RecordListTooLargeError

from ...errors import Unavailable
from .. import Topic
from . import topics
from .config import KafkaConfig

log = logging.getLogger(__name__)

_DELIVERY_SECONDS = 6


class Producer:
    """kafka-python's buffer has no limit. It stays small because one send runs at a time, and a
    send that fails takes the client, with all that it holds, down with it."""

    def __init__(self, config: KafkaConfig) -> None:
        self._config = config
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="kafka")
        self._client: KafkaProducer | None = None
        self._known: set[Topic] = set()

    async def send(self, topic: Topic, records: Sequence[bytes]) -> None:
        await asyncio.wrap_future(self._thread.submit(self._send, topic, records))

    async def close(self) -> None:
        self._abort()
        await asyncio.wrap_future(self._thread.submit(self._disconnect))
        self._thread.shutdown()

    def _send(self, topic: Topic, records: Sequence[bytes]) -> None:
        if topic not in self._known:
            topics.ensure(self._config, topic)
            self._known.add(topic)
        try:
            self._client = self._client or KafkaProducer(
                **self._config.client_options(),
                acks="all",
                # Records carry their own ids, and so need neither this nor the rights for it.
                enable_idempotence=False,
                allow_auto_create_topics=False,
                max_block_ms=3_000,
                delivery_timeout_ms=_DELIVERY_SECONDS * 1000,
                metrics_enabled=False,
            )
            name, receipts = self._config.name(topic), []
            for record in records:
                with _dropping_if_too_large(name, record):
                    receipts.append((record, self._client.send(name, record)))
            for record, receipt in receipts:
                with _dropping_if_too_large(name, record):
                    receipt.get(timeout=_DELIVERY_SECONDS)
        except (KafkaError, OSError) as error:
            self._disconnect()
            raise Unavailable(f"Kafka at {self._config.brokers}: {error}") from None

    def _abort(self) -> None:
        """Fails what is unsent. The client's own `close` raises while any is, and stays open."""
        if client := self._client:
            client._sender.force_close()

    def _disconnect(self) -> None:
        self._abort()
        if self._client:
            with suppress(KafkaError):
                self._client.close(timeout=1)
        self._client = None
        self._known.clear()


@contextmanager
def _dropping_if_too_large(topic: str, record: bytes) -> Iterator[None]:
    """No retry can help. The requests in it are never counted, and so are reported as lost."""
    try:
        yield
    except (MessageSizeTooLargeError, RecordListTooLargeError):
        log.warning(
            "dropped a record of %d bytes, too large for %s; its max.message.bytes should be "
            "at least 1 MiB, the most that is sent",
            len(record),
            topic,
        )
