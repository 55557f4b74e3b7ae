"""A kill by a person or a trigger: throw the switch, and report what happened."""

import asyncio

from ..core.errors import Refused
from ..core.model.audit import Decision
from ..core.model.state import ServiceState
from ..core.model.status import KillReport
from ..core.store import Store
from ..core.store.fitness import durability
from ..core.upstream.reach import why_unreachable
from .switch import KillSwitch
from .verify import verify


async def kill(
    store: Store, service: str, release: str | None, reason: str, actor: str, *, force: bool = False
) -> KillReport:
    """By default the latest rollout's candidate, so that a repeat cannot reach an older release."""
    await store.gateways.warn(service, release)
    state = await store.services.read(service)
    rollout = state.rollout
    if release:
        await store.catalog.release(service, release)
    elif rollout:
        release = rollout.candidate
    else:
        raise Refused(f"{service} has had no rollout, so there is nothing to go back from")
    if release == state.stable and not force:
        await _check_way_back(store, state)
    thrown = await KillSwitch(store).throw(
        Decision(
            service=service,
            action="kill",
            actor=actor,
            release=release,
            rollout=rollout.id if rollout and rollout.candidate == release else None,
            message=f"{release} killed by {actor}: {reason}",
        )
    )
    proof, (durable, where) = await asyncio.gather(
        verify(store, service, release, thrown.revision, thrown.at), durability(store.redis)
    )
    outcome = "killed" if thrown.changed else "was already killed, so nothing changed"
    clauses = [f"{release} {outcome}", f"{proof.stable} is stable"]
    clauses += [proof.message] if thrown.changed or not proof.confirmed else []
    clauses += [f"{'durable' if durable else 'NOT durable:'} {where}"]
    told = dict(proof) | {"message": "; ".join(clauses)}
    return KillReport(**told, changed=thrown.changed, durable=durable)


async def _check_way_back(store: Store, state: ServiceState) -> None:
    """Every user would move to a release that has had no traffic since the promotion."""
    if not state.previous:
        return
    upstream = (await store.catalog.release(state.service, state.previous)).manifest.upstream
    if why := await why_unreachable(upstream):
        raise Refused(
            f"{state.stable} was not killed: {state.previous}, which would take every user, cannot "
            f"be reached at {upstream} ({why}). Start it, or pass --force."
        )
