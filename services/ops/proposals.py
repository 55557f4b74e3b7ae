"""The proposals that refining left in the console's own data folder, and deciding on one."""

import asyncio

from ..core.errors import NotFound
from ..core.model.bundle import Bundle
from ..core.model.manifest import Release
from ..core.model.status import Outcome
from ..core.whereabouts import proposals_path
from ..refine.proposals import Proposal, Proposals
from . import register
from .context import Context


async def listed(context: Context, service: str) -> list[Proposal]:
    """Newest first."""
    context.require("read")
    every = await asyncio.to_thread(lambda: list(_kept()))
    return [one for one in every if one.before.manifest.service == service]


async def find(context: Context, service: str, name: str) -> Proposal:
    context.require("read")
    found = await asyncio.to_thread(_kept().find, name)
    if found.before.manifest.service != service:
        raise NotFound(f"{service} has no proposal {name!r}")
    return found


async def accept(context: Context, service: str, name: str) -> Outcome:
    """Registers the new manifest, which the audit trail records. It starts no rollout."""
    context.require("operate")
    found, loop = await find(context, service, name), asyncio.get_running_loop()

    def publish(release: Release) -> None:
        registering = register.apply(context, Bundle(releases=(release,)))
        asyncio.run_coroutine_threadsafe(registering, loop).result()

    after = (await asyncio.to_thread(_kept().accept, found.id, context.actor, publish)).after
    assert after
    return Outcome(message=f"accepted, and registered as {after.name}; gate it next")


async def reject(context: Context, service: str, name: str) -> Outcome:
    context.require("operate")
    found = await find(context, service, name)
    await asyncio.to_thread(_kept().reject, found.id, context.actor)
    return Outcome(message=f"rejected; {found.before.name} stays as it is")


def _kept() -> Proposals:
    return Proposals(proposals_path())
