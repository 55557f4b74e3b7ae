"""A timed rehearsal of a kill, which leaves the rollout as it was.

A candidate's users are on the stable release until every gateway has switched. After a promotion
no user moves, since that would put them all on a release that has been idle.
"""

import uuid
from datetime import datetime

from ..core.errors import Refused
from ..core.model.audit import Decision
from ..core.model.state import Rollout, ServiceState
from ..core.model.status import Proof
from ..core.store import Store
from ..core.store.services import Amendment, under_hold
from .switch import KillSwitch
from .verify import examine, follow_gateways, proof

_LONGEST = 10
"""Seconds after which a drill is taken to be abandoned."""


async def drill(store: Store, service: str, actor: str) -> Proof:
    state = await store.services.read(service)
    rollout, drill_id = state.running, uuid.uuid4().hex
    release = rollout.candidate if rollout else state.stable
    if not (release and (fallback := state.stable_without(release))):
        raise Refused(f"{service} has no release to go back to, so there is nothing to rehearse")

    def record(message: str, confirmed: bool | None = None) -> Decision:
        return Decision(
            service=service,
            action="drill",
            actor=actor,
            release=release,
            rollout=rollout and rollout.id,
            confirmed=confirmed,
            message=message,
        )

    health, switch = await examine(store, service, fallback), None
    if health.is_good:  # No user is moved to a release that fails.
        thrown = await KillSwitch(store).throw(
            under_hold(record(f"rehearsing a kill of {release}"), state),
            only_in_rollout=bool(rollout),
            kill_id=drill_id,
            rehearsed_for=_LONGEST,
        )
        if not thrown.changed:
            raise Refused(f"the drill did not run, because {release}'s rollout has just ended")
        switch = await follow_gateways(store, service, release, thrown.revision, thrown.at)
    found = proof(service, release, health, switch)
    outcome = "passed" if found.confirmed else "FAILED"
    message = f"the drill from {release} back to {fallback} {outcome}: {found.message}"

    async def conclude(latest: ServiceState, _: datetime) -> Amendment:
        if latest.drill and latest.drill.id == drill_id:
            latest = latest.but(drill=None)
        if found.confirmed and rollout:
            latest = _credited(latest, rollout)
        return latest, record(message, found.confirmed)

    await store.services.amend(service, conclude)
    return found.model_copy(update={"message": message})


async def end_abandoned(store: Store, service: str) -> None:
    async def decide(state: ServiceState, now: datetime) -> Amendment | None:
        if not state.drill or now < state.drill.until:
            return None
        return state.but(drill=None), Decision(
            service=service,
            action="drill",
            actor="lastgood",
            confirmed=False,
            message="ended a drill that was left unfinished",
        )

    await store.services.amend(service, decide)


def _credited(state: ServiceState, drilled: Rollout) -> ServiceState:
    if not (state.running and state.running.id == drilled.id):
        return state
    waits_for_it = state.hold and state.hold.kind == "drill_failed"
    return state.but(
        rollout=state.running.model_copy(update={"drilled": drilled.step}),
        hold=None if waits_for_it else state.hold,
    )
