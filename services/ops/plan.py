"""plan: the traffic and time that a service's policy needs."""

import asyncio

from ..canary import planner
from ..core.errors import BadInput
from ..core.model.evidence import Evidence, Pair
from ..core.model.plan import Plan, Workload
from ..core.model.policy import Policy
from ..core.model.slicing import OVERALL
from ..core.protocols.apis import call_cap
from ..judge.standing import untrusted
from . import judging
from .context import Context

_ENOUGH_TO_GO_BY = 200


async def plan(
    context: Context, service: str, rate: float | None = None, enforced: float | None = None
) -> Plan:
    """What is not given is taken from the gateways, and from the latest rollout's evidence."""
    context.require("read")
    store = context.store
    state = await store.services.read(service)
    policy = await store.catalog.document(Policy, state.policy)
    judges = await judging.judges_of(store, policy)
    policy = judging.observing(policy, untrusted(judges, await store.services.now()))
    gateways = await store.gateways.serving(service, state.revision)
    if not (rate := rate or sum(gateway.rate for gateway in gateways if not gateway.silent)):
        raise BadInput(f"no gateway has seen traffic for {service}; give its rate with --rate")
    seen = {}
    if state.rollout:
        last = await context.assessor.assess(state)
        seen = _mix(last.policy, last.evidence)
        if last.policy.slice_names != policy.slice_names:
            seen.pop("shares", None)
    workload = Workload.model_validate(
        {**seen, "rate": rate} | ({"enforced": enforced} if enforced else {})
    )
    releases = [await store.catalog.release(service, state.stable)] if state.stable else []
    cap, priced = call_cap(policy, *releases), all(it.manifest.prices for it in releases)
    # On a thread, since this loop also serves kills.
    return await asyncio.to_thread(planner.plan, policy, workload, cap, priced)


def _mix(policy: Policy, evidence: Evidence) -> dict[str, object]:
    sizes = {name: evidence.fates(None, name).compared for name in policy.slice_names}
    if (total := sizes.pop(OVERALL)) < _ENOUGH_TO_GO_BY:
        return {}
    pairs = ((Pair.of(cell), n) for cell, n in evidence.totals.items())
    enforced = sum(
        n for p, n in pairs if p and p.compared and p.baseline >= policy.mildest_enforcing
    )
    # Half a pair either way keeps the share off 0 and 1, which a sample cannot show.
    return {
        "enforced": (enforced + 0.5) / (total + 1),
        "shares": {s: n / total for s, n in sizes.items()},
    }
