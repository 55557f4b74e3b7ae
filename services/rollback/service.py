"""Follows the decisions, and adds to the audit trail how each kill took effect."""

from ..core.bus.consumer import consume
from ..core.bus.seal import Seal
from ..core.bus.streams import StreamBus
from ..core.model.audit import Decision
from ..core.store import Store
from .verify import describe, verify


async def run(store: Store, seal: Seal) -> None:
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

    # Scripts write each decision to this stream together with the change that it records.
    await consume(StreamBus(store.redis), "decisions", follow, store, seal)
