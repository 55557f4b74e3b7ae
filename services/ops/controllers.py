"""What Argo Rollouts and Flagger ask of their judge."""

from datetime import datetime

from ..canary import changes
from ..core.errors import Refused
from ..core.model.ruling import Goal, Ruling, rule
from ..core.model.state import ServiceState
from ..core.model.status import Outcome
from .context import Context


async def ruling(context: Context, service: str, release: str, goal: Goal) -> Ruling:
    context.require("read")
    return rule(await context.store.services.read(service), release, goal)


async def on_trial(context: Context, service: str, release: str) -> Outcome:
    """Refuses unless the release is being judged and has not failed, or has just been promoted."""
    context.require("read")
    state = await context.store.services.read(service)
    found = rule(state, release, "promotion")
    if found.verdict == "pass" or (found.verdict == "pending" and _rolling_out(state, release)):
        return Outcome(message=found.message)
    raise Refused(found.message)


async def withdraw(context: Context, service: str, release: str) -> Outcome:
    """Abort the release's rollout, and never its successor's, since the controller gave it up."""
    context.require("operate")

    async def decide(state: ServiceState, _: datetime) -> changes.Change:
        if not _rolling_out(state, release):
            raise Refused(f"{release} is not rolling out, so nothing changed")
        return changes.abort(state, f"aborted by {context.actor}: its controller rolled it back")

    try:
        return await context.change(service, decide)
    except Refused as usual:  # Mostly it was lastgood that ended the rollout.
        return Outcome(message=str(usual))


def _rolling_out(state: ServiceState, release: str) -> bool:
    return state.running is not None and state.running.candidate == release
