"""Puts back a service's state that Redis has lost."""

from datetime import datetime

from ..core.model.audit import Decision
from ..core.model.snapshot import Snapshot
from ..core.model.state import Hold
from ..core.store import Store

_WHY = "Redis lost data, and perhaps evidence with it; resume or abort the rollout"


async def restore(store: Store, snapshot: Snapshot, now: datetime, actor: str, source: str) -> None:
    """Unless Redis has something newer. A running rollout comes back at 0% of users."""
    # The alert about an unreachable release was lost too, so it is probed and told of afresh.
    state, rollout = snapshot.state.but(unreachable=None), snapshot.state.running
    message = f"Redis had lost data; restored from {source}"
    if rollout:
        state = state.but(hold=Hold(kind="blind", why=_WHY, since=now))
        message += f"; {rollout.candidate} is held at 0% of users until you resume or abort it"
    decision = Decision(
        service=state.service,
        action="restore",
        actor=actor,
        message=message,
        release=rollout and rollout.candidate,
        rollout=rollout and rollout.id,
    )
    await store.services.restore(snapshot.model_copy(update={"state": state}), decision)
