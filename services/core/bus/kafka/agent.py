"""Runs a handler as a Faust agent."""

import asyncio
import tempfile
from collections import deque
from typing import Any

from faust.auth import SASLCredentials, SSLCredentials

from ...errors import Unavailable
from .. import Handler, Topic, at_once, finish
from .config import KafkaConfig
from .faust_app import App

_STOP_SECONDS = 5


async def run(config: KafkaConfig, topic: Topic, handle: Handler) -> None:
    """Until cancelled. Raises Unavailable if Faust gives up."""
    with tempfile.TemporaryDirectory(prefix="lastgood-faust-") as folder:
        app = _app(config, topic, folder)
        source = app.topic(config.name(topic), value_serializer="raw", key_serializer="raw")
        handling: deque[asyncio.Task[None]] = deque()

        # Faust commits past a record whose agent raised, and past one that was never acked.
        # So the handler must outlast every failure, and each ack follows it, in offset order.
        async def see_to(stream: Any, event: Any, earlier: asyncio.Task[None] | None) -> None:
            await handle(event.message.value or b"")
            if earlier:
                await asyncio.wait([earlier])
            await stream.ack(event)

        # In tasks of their own, which outlive the agent at a stop.
        async def agent(stream: Any) -> None:
            async for event in stream.noack().events():
                earlier = handling[-1] if handling else None
                handling.append(asyncio.create_task(see_to(stream, event, earlier)))
                if len(handling) >= at_once(topic):
                    await asyncio.wait([handling[0]])
                while handling and handling[0].done():
                    handling.popleft()

        app.agent(source, name=topic)(agent)
        try:
            await app.start()
            await app.wait_for_stopped()
        except Exception as error:
            raise Unavailable(f"Faust could not start: {error!r}") from None
        finally:
            await asyncio.wait([asyncio.ensure_future(app.stop())], timeout=_STOP_SECONDS)
            await finish(handling)
        raise Unavailable(f"Faust stopped: {app.crash_reason!r}")


def _app(config: KafkaConfig, topic: Topic, folder: str) -> Any:
    return App(
        f"{config.name(topic)}.readers",
        broker=[f"kafka://{server}" for server in config.servers],
        broker_credentials=_credentials(config),
        broker_client_id="lastgood",
        loop=asyncio.get_running_loop(),
        datadir=folder,
        web_enabled=False,
        topic_disable_leader=True,
        topic_allow_declare=False,
        table_standby_replicas=0,
        # A dead worker's partitions wait this long, and 6 s is the least that brokers allow.
        broker_session_timeout=6,
        broker_heartbeat_interval=1,
        broker_rebalance_timeout=10,
        broker_request_timeout=12,
        broker_commit_interval=1,
        # Faust counts records and not bytes, and one of ours may be a megabyte.
        stream_buffer_maxsize=16,
        consumer_max_fetch_size=1 << 20,
        stream_wait_empty=False,
        stream_recovery_delay=0,
    )


def _credentials(config: KafkaConfig) -> Any:
    context = config.ssl_context()
    if config.username and config.password:
        return SASLCredentials(
            username=config.username,
            password=config.password.get_secret_value(),
            mechanism=config.sasl_mechanism,
            ssl_context=context,
        )
    return SSLCredentials(context) if context else None
