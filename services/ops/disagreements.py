"""The sample of disagreements: reading it, and deleting a user from it."""

import asyncio
from contextlib import suppress

from ..core.errors import BadInput, NotFound
from ..core.model.audit import Decision
from ..core.model.disagreement import Disagreement
from ..core.model.policy import Policy
from ..core.model.slicing import OVERALL
from ..core.model.status import Forgotten
from ..core.words import count, suggestion
from ..gate.purge import purge
from .context import Context


async def sample(context: Context, service: str, slice_name: str = OVERALL) -> list[Disagreement]:
    """Of the latest rollout, oldest first."""
    context.require("operate")
    store, found = context.store, []
    if not (rollout := (await store.services.read(service)).rollout):
        return []
    names = (await store.catalog.document(Policy, rollout.policy)).slice_names
    if slice_name not in names:
        raise NotFound(f"{service} has no slice '{slice_name}'{suggestion(slice_name, names)}")
    for sealed in await store.samples.sealed(service, rollout.id):
        with suppress(BadInput):  # Its key has been retired.
            found.append(Disagreement.model_validate_json(context.seal.open(sealed)))
    wanted = (one for one in found if slice_name in (OVERALL, *one.slices))
    return sorted(wanted, key=lambda one: one.at)


async def forget(context: Context, service: str, unit: str) -> Forgotten:
    context.require("operate")
    await context.store.services.read(service)
    pseudonyms = tuple(context.seal.pseudonyms(unit))
    deleted = await context.store.samples.forget(service, pseudonyms)
    rows = await asyncio.to_thread(purge, (unit, *pseudonyms))
    message = f"deleted {count(deleted, 'disagreement')} of one unit"
    message += f", and {count(rows, 'dataset row')} with their answers" if rows else ""
    decision = Decision(service=service, action="forget", actor=context.actor, message=message)
    await context.store.services.note(decision)
    return Forgotten(message=message, pseudonyms=pseudonyms)
