"""status and history."""

import asyncio
from typing import NamedTuple

from ..canary import incidents
from ..canary.mix import mix_warning
from ..canary.situation import Situation
from ..canary.waiting import split_warning, waiting_for
from ..core.model.audit import Decision
from ..core.model.state import ServiceState
from ..core.model.status import Status
from ..core.store.trends import Moment, Trends
from ..core.upstream import credentials
from ..core.words import count
from . import judging
from .context import Context

_UNMEASURED = (
    "nothing measures the quality of its answers; "
    "give the policy verdicts, graders or a trusted judge"
)


async def status(context: Context, service: str) -> Status:
    context.require("read")
    return (await _assessed(context, await context.store.services.read(service)))[0]


async def _assessed(
    context: Context, state: ServiceState, *, with_checks: bool = True
) -> tuple[Status, Situation | None]:
    service = state.service
    summary = Status(
        service=service,
        stable=state.stable,
        previous=state.previous,
        candidate=state.rollout and state.rollout.candidate,
        state=state.phase,
        percent=state.percent,
        hold=state.hold.why if state.hold and state.running else None,
        reason=state.reason,
        warning=_no_way_back(state),
        gateways=await context.store.gateways.serving(service, state.revision),
    )
    if not state.rollout:
        return summary, None
    at = await context.assessor.assess(state)
    # Slow, and this loop also serves kills.
    checks = await asyncio.to_thread(lambda: at.table) if with_checks else ()
    models: dict[str, list[str]] = {}
    for (side, _), ran in sorted(incidents.models(at.evidence).items()):
        models[side] = sorted({*models.get(side, ()), *ran})
    measured = at.policy.verdicts or at.policy.graders or at.policy.outcomes
    has_a_say = at.policy.judges.keys() - at.policy.observe
    warnings = (
        summary.warning,
        None if measured or has_a_say else _UNMEASURED,
        await _no_credential(context, at),
        split_warning(at),
        mix_warning(at),
        *judging.warnings(at, await judging.judges_of(context.store, at.policy)),
    )
    stages, stage = at.policy.stages, state.rollout.stage
    return summary.model_copy(
        update={
            "rollout": state.rollout.id,
            "report": state.rollout.report,
            "ungated": not state.rollout.report,
            "stage": f"{stages[stage]} ({stage + 1} of {len(stages)})",
            "waiting_for": waiting_for(at) if state.running else None,
            "exposed": at.evidence.exposed,
            "coverage": at.evidence.coverage(),
            "checks": checks,
            "warning": "; ".join(filter(None, warnings)) or None,
            "models": models,
        }
    ), at


class Overview(NamedTuple):
    status: Status
    state: ServiceState
    at: Situation | None
    trend: list[Moment]
    decisions: list[Decision]
    """The latest, oldest first."""


async def overview(context: Context, service: str) -> Overview:
    context.require("read")
    store = context.store
    state = await store.services.read(service)
    summary, at = await _assessed(context, state)
    trend = await Trends(store.redis).of(at.rollout.id) if at else []
    return Overview(summary, state, at, trend, await store.services.history(service, 40))


async def state_of(context: Context, service: str) -> ServiceState:
    context.require("read")
    return await context.store.services.read(service)


async def trail(
    context: Context, service: str, before: str | None, limit: int
) -> list[tuple[str, Decision]]:
    """Newest first, each with the mark that `before` takes."""
    await state_of(context, service)
    return await context.store.services.trail(service, before, limit)


async def statuses(context: Context, *, with_checks: bool = True) -> list[Status]:
    """The checks' intervals take most of the time."""
    context.require("read")
    services = context.store.services
    states = [await services.read(service) for service in await services.names()]
    return [(await _assessed(context, state, with_checks=with_checks))[0] for state in states]


async def history(context: Context, service: str, limit: int = 100) -> list[Decision]:
    context.require("read")
    await context.store.services.read(service)
    return await context.store.services.history(service, limit)


async def _no_credential(context: Context, at: Situation) -> str | None:
    if not (skipped := at.evidence.coverage(at.rollout.step).skipped.get("no_credential")):
        return None
    names = at.rollout.baseline, at.rollout.candidate
    releases = [await context.store.catalog.release(at.policy.service, name) for name in names]
    needed = {credentials.variable(name) for it in releases if (name := it.manifest.credential)}
    return (
        f"{count(skipped, 'request')} in this stage could not be compared, since shadow lacks "
        f"{' or '.join(sorted(needed))}; set it there and on the gateway, and restart them"
    )


def _no_way_back(state: ServiceState) -> str | None:
    if not state.unreachable or state.unreachable != state.previous:
        return None
    return f"{state.previous}, which a kill of {state.stable} would restore, cannot be reached"
