"""Turns decisions into alerts, and delivers them."""

import asyncio
from datetime import timedelta

from ..core.background import background
from ..core.bus.consumer import consume
from ..core.bus.seal import Seal
from ..core.bus.streams import StreamBus
from ..core.model.audit import Decision
from ..core.model.events import TICK
from ..core.model.evidence import Evidence
from ..core.model.policy import Policy
from ..core.model.state import ServiceState
from ..core.store import Store
from ..core.whereabouts import console_url
from .alert import compose, event_of
from .board import Board
from .courier import Courier

_IDLING = timedelta(seconds=1)


async def run(store: Store, seal: Seal) -> None:
    board = Board(store.redis)

    async def consider(record: bytes) -> None:
        decision = Decision.model_validate_json(record)
        if event := event_of(decision):
            state = await store.services.read(decision.service)
            policy = await store.catalog.document(Policy, state.policy)
            evidence = await _evidence(store, decision, state)
            link = link_to(decision.service)
            await board.post(compose(event, decision, state, policy, evidence, link))

    async with background(Courier(store, board).run()):
        await consume(StreamBus(store.redis, "alerts"), "decisions", consider, store, seal)


def link_to(service: str) -> str:
    return f"{console_url()}/services/{service}"


async def _evidence(store: Store, decision: Decision, state: ServiceState) -> Evidence | None:
    if not (decision.rollout and decision.at):
        return None
    if decision.action == "kill" and state.rollout:
        # Gateways report whom they exposed as each tick ends, once they have woken from idling.
        last = max(decision.at, min(state.rollout.started, decision.at) + _IDLING)
        await asyncio.sleep((last - await store.services.now()).total_seconds() + 2 * TICK)
    digest = state.rollout.policy if state.rollout else state.policy
    policy = await store.catalog.document(Policy, digest)
    return await store.ledger.evidence(decision.rollout, policy)
