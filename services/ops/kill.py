"""kill and drill."""

from ..core.model.status import KillReport, Proof
from ..rollback import drill as rehearsal
from ..rollback import kill as switch
from .context import Context


async def kill(
    context: Context, service: str, release: str | None, reason: str, *, force: bool = False
) -> KillReport:
    context.require("kill")
    return await switch.kill(context.store, service, release, reason, context.actor, force=force)


async def drill(context: Context, service: str) -> Proof:
    context.require("operate")
    return await rehearsal.drill(context.store, service, context.actor)
