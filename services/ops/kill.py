"""kill: throw the switch, and report what the gateways did."""

import asyncio

from ..core.errors import Refused
from ..core.model.audit import Decision
from ..core.model.status import KillReport
from ..core.store.fitness import durability
from ..rollback.switch import KillSwitch
from ..rollback.verify import describe, verify
from .context import Context


async def kill(context: Context, service: str, release: str | None, reason: str) -> KillReport:
    """By default the latest rollout's candidate, so that a repeat cannot reach an older release."""
    context.require("kill")
    store = context.store
    state = await store.services.read(service)
    if release:
        await store.catalog.release(service, release)
    elif state.rollout:
        release = state.rollout.candidate
    else:
        raise Refused(f"{service} has had no rollout, so there is nothing to go back from")
    rollout = state.rollout
    thrown = await KillSwitch(store).throw(
        Decision(
            service=service,
            action="kill",
            actor=context.actor,
            release=release,
            rollout=rollout.id if rollout and rollout.candidate == release else None,
            message=f"{release} killed by {context.actor}: {reason}",
        )
    )
    switch, (durable, where) = await asyncio.gather(
        verify(store, service, release, thrown.revision, thrown.at), durability(store.redis)
    )
    if thrown.changed:
        message = f"{release} killed; {thrown.stable} is stable; {describe(switch)}"
    else:
        message = f"{release} was already killed, so nothing changed; {thrown.stable} is stable"
        message += f"; {describe(switch)}" if switch.silent else ""
    return KillReport(
        service=service,
        release=release,
        stable=thrown.stable,
        changed=thrown.changed,
        message=f"{message}; {'durable' if durable else 'NOT durable:'} {where}",
        durable=durable,
        gateways=switch,
    )
