"""Blind review of the latest rollout's disagreements."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial

from ..canary import incidents
from ..canary.situation import Situation
from ..core.errors import BadInput, NotFound, Refused
from ..core.model.dataset import Row
from ..core.model.disagreement import Disagreement
from ..core.model.policy import Policy
from ..core.model.review import Count, Mark, Review, Turn
from ..core.model.slicing import OVERALL
from ..core.model.state import Rollout, ServiceState
from ..core.model.status import Outcome
from ..core.store.reviews import Dealt, Reviews
from ..core.store.samples import of_flips, of_slice
from ..core.whereabouts import datasets_path
from ..core.words import suggestion
from ..datasets.library import Library
from ..judge.trust import standing, why_untrusted
from ..review import blind, rows
from . import effort, judges
from .context import Context

_ROUND = 50
"""Reviews of one check before the next has its turn, so that a close call holds up no plain one."""


async def deal(context: Context, service: str, slice_name: str | None = None) -> Turn:
    """What the rollout waits for comes first. Otherwise each slice takes its turn."""
    context.require("operate")
    state, rollout = await _latest(context, service)
    at, reviews = await context.assessor.assess(state), Reviews(context.store.redis)
    if slice_name not in (None, *at.policy.slice_names):
        hint = suggestion(slice_name or "", at.policy.slice_names)
        raise NotFound(f"{service} has no slice '{slice_name}'{hint}")
    unsettled = at.unsettled if state.running else []
    if asked := [q.subject for q in unsettled if slice_name in (None, q.flips.slice)]:
        asked.sort(key=lambda subject: at.evidence.reviews.get(subject, Count()).dealt // _ROUND)
        samples = {of_flips(subject): subject for subject in asked}
    else:
        counts, whole = await reviews.counts(rollout.id), slice_name in (None, OVERALL)
        names = [of_slice(name) for name in at.policy.slice_names if whole or name == slice_name]
        samples = {name: name for name in sorted(names, key=lambda name: counts.get(name, ()))}
    # Not which check asks: to know that it is weakening is to know whose the milder answer is.
    needed = f"the rollout needs {unsettled[0].needs}" if unsettled else None
    while dealt := await reviews.deal(at.policy, rollout.id, context.actor, samples):
        try:
            record = _opened(context, dealt)
        except BadInput:  # Its key has been retired, and may yet be put back.
            await reviews.pass_over(rollout.id, dealt.lot, await context.store.services.now())
            continue
        telltales = [name async for name in _telltales(context, at)]
        return Turn(item=blind.item(rollout, dealt.lot, record, telltales), needed=needed)
    return Turn(item=None, needed=needed)


async def mark(
    context: Context, service: str, item: str, said: Mark, judge: str | None = None
) -> Outcome:
    context.require("operate")
    _, rollout = await _latest(context, service)
    reviews, (of_rollout, _, lot) = Reviews(context.store.redis), item.partition("-")
    if of_rollout != rollout.id or not await reviews.dealt(rollout.id, lot):
        raise NotFound(f"{item[:60]!r} was not dealt in the latest rollout, or is no longer kept")
    if judge:
        await _check_trust(context, service, judge)
    review = Review(
        right=blind.meant(rollout, lot, said.right),
        failure=said.failure,
        severity=said.severity,
        reviewer=context.actor,
        judge=judge,
        at=await context.store.services.now(),
    )
    if not await reviews.mark(rollout.id, lot, review):
        raise Refused("that one has been reviewed already, and the first review stands")
    return Outcome(message="recorded")


async def as_rows(context: Context, service: str) -> list[Row]:
    context.require("operate")
    _, rollout = await _latest(context, service)
    policy, found = await context.store.catalog.document(Policy, rollout.policy), []
    for dealt, review in await Reviews(context.store.redis).reviewed(rollout.id):
        with suppress(BadInput):  # Its key has been retired.
            found.append(
                rows.row_of(policy, rollout.id, _opened(context, dealt), dealt.unit, review)
            )
    return [row for row in found if row]


async def keep(context: Context, service: str, dataset: str) -> Outcome:
    """Adds the rows to a dataset in the console's own data folder."""
    found, library = await as_rows(context, service), Library(datasets_path())
    entry = (await asyncio.to_thread(library.latest)).get(dataset)
    size = effort.ROW * (entry.rows if entry else 0)
    return Outcome(message=await effort.aside(size, partial(_add, library, dataset, found)))


def _add(library: Library, dataset: str, found: list[Row]) -> str:
    return rows.add(library, dataset, found)[1]


async def _check_trust(context: Context, service: str, name: str) -> None:
    if not (judge := {one.name: one for one in await judges.listed(context, service)}.get(name)):
        raise NotFound(f"the policy of {service} has no judge '{name}'")
    if why := why_untrusted(
        judge.spec, judge.model, judge.calibration, await context.store.services.now()
    ):
        raise Refused(standing(name, judge.calibration, why))


async def _latest(context: Context, service: str) -> tuple[ServiceState, Rollout]:
    state = await context.store.services.read(service)
    if not state.rollout:
        raise Refused(f"{service} has had no rollout, so there is nothing to review")
    return state, state.rollout


def _opened(context: Context, dealt: Dealt) -> Disagreement:
    return Disagreement.model_validate_json(context.seal.open(dealt.sealed))


async def _telltales(context: Context, at: Situation) -> AsyncIterator[str]:
    for name in (at.rollout.baseline, at.rollout.candidate):
        release = await context.store.catalog.release(at.policy.service, name)
        yield name
        yield str(release.manifest.request.set.get("model") or "")
    for ran in incidents.models(at.evidence).values():
        for model in ran:
            yield model
