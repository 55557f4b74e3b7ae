"""Publishes each decision, and adds to the audit trail how each kill took effect."""

import asyncio

from ..alerts import service as alerts
from ..core.bus import Bus
from ..core.bus.consumer import consume
from ..core.bus.seal import Seal
from ..core.bus.streams import StreamBus
from ..core.model.audit import Decision
from ..core.store import Store
from .verify import describe, verify


async def run(store: Store, bus: Bus, seal: Seal) -> None:
    """Scripts write each decision to a stream, together with the change that it records."""

    async def follow(record: bytes) -> None:
        decision = Decision.model_validate_json(record)
        if decision.action != "kill" or not (decision.release and decision.at):
            return
        switch = await verify(
            store, decision.service, decision.release, decision.revision, decision.at
        )
        proof = Decision(
            service=decision.service,
            action="verify",
            actor="lastgood",
            release=decision.release,
            rollout=decision.rollout,
            message=f"kill of {decision.release}: {describe(switch)}",
        )
        await store.services.note(proof, cause=decision.id)

    async def publish(record: bytes) -> None:
        await bus.send(
            "decisions", [Decision.model_validate_json(record).model_dump_json().encode()]
        )

    # Two readers, so that a broker's outage does not hold up the proof of a kill.
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(alerts.run(store, seal))
        tasks.create_task(
            consume(StreamBus(store.redis, "verify"), "decisions", follow, store, seal)
        )
        if not isinstance(bus, StreamBus):
            tasks.create_task(
                consume(StreamBus(store.redis, "publish"), "decisions", publish, store, seal)
            )
