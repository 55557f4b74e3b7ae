"""The drill that a rollout runs by itself before it takes every user."""

from datetime import datetime

from ..core.model.policy import Policy
from ..core.model.state import Rollout, ServiceState
from ..core.model.status import Proof
from ..core.store import Store
from ..core.store.services import Amendment
from ..rollback.drill import drill
from . import changes


def is_due(policy: Policy, rollout: Rollout) -> bool:
    """Whether one must pass before this stage may end."""
    exposures = [stage.canary or 0 for stage in policy.stages] + [100]
    return (
        policy.drill
        and rollout.drilled != rollout.step
        and exposures.index(100, 1) == rollout.stage + 1
    )


async def rehearse(store: Store, service: str, rollout: Rollout, actor: str) -> Proof:
    """If it fails, the rollout waits for a drill that passes, or for an approval."""
    proof = await drill(store, service, actor)

    async def hold(state: ServiceState, now: datetime) -> Amendment | None:
        latest = state.running
        moved_on = not latest or (latest.id, latest.step) != (rollout.id, rollout.step)
        if moved_on or (state.hold and state.hold.kind not in ("approval", "undecided")):
            return None
        why = f"{proof.message}; mend that and run `lastgood drill {service}`, or approve past it"
        change = changes.hold(state, "drill_failed", why, now)
        return change.state, change.by(actor)

    if not proof.confirmed:
        await store.services.amend(service, hold)
    return proof
