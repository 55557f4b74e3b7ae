"""The rollback service: proves each kill, watches the way back, and spreads each decision."""

import asyncio

from ..alerts import service as alerts
from ..core.bus import Bus
from ..core.bus.consumer import consume
from ..core.bus.seal import Seal
from ..core.bus.streams import StreamBus
from ..core.model.audit import Decision
from ..core.store import Store
from .lookout import Lookout
from .verify import verify


async def run(store: Store, bus: Bus, seal: Seal) -> None:
    """Scripts write each decision to a stream, together with the change that it records."""

    async def follow(record: bytes) -> None:
        decision = Decision.model_validate_json(record)
        if decision.action != "kill" or not (decision.release and decision.at):
            return
        proof = await verify(
            store, decision.service, decision.release, decision.revision, decision.at
        )
        note = Decision(
            service=decision.service,
            action="verify",
            actor="lastgood",
            release=decision.release,
            rollout=decision.rollout,
            confirmed=proof.confirmed,
            restored_in=max(proof.gateways.confirmed.values(), default=None),
            message=f"kill of {decision.release}: {proof.stable} ({proof.digest[:12]}) is stable; "
            + proof.message,
        )
        await store.services.note(note, cause=decision.id)

    async def publish(record: bytes) -> None:
        await bus.send(
            "decisions", [Decision.model_validate_json(record).model_dump_json().encode()]
        )

    # Two readers, so that a broker's outage does not hold up the proof of a kill.
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(Lookout(store).run())
        tasks.create_task(alerts.run(store, seal))
        tasks.create_task(
            consume(StreamBus(store.redis, "verify"), "decisions", follow, store, seal)
        )
        if not isinstance(bus, StreamBus):
            tasks.create_task(
                consume(StreamBus(store.redis, "publish"), "decisions", publish, store, seal)
            )
