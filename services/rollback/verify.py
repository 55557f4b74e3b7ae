"""Finds out whether, and how fast, every gateway followed a kill."""

import asyncio
import time
from datetime import datetime

from ..core.model.status import GatewayStatus, Switch
from ..core.store import Store
from ..core.store.gateways import LEASE
from ..core.words import count

_PATIENCE = 2.0
"""Seconds: a gateway that missed the push still polls within one."""


async def verify(store: Store, service: str, release: str, revision: int, at: datetime) -> Switch:
    was_stable = release in (await store.services.read(service)).lineage

    def may_serve_it(gateway: GatewayStatus) -> bool:
        """A gateway whose lease has run out serves no candidate, but still serves its stable."""
        return was_stable or (at - gateway.last_seen).total_seconds() < LEASE

    deadline, pause = time.monotonic() + _PATIENCE, 0.002
    while True:
        gateways = await store.gateways.serving(service, revision)
        silent = tuple(g.id for g in gateways if not g.current and may_serve_it(g))
        if not silent or time.monotonic() > deadline:
            break
        await asyncio.sleep(pause)
        pause = min(2 * pause, 0.1)
    confirmed = {
        g.id: round(max((g.switched_at - at).total_seconds(), 0) * 1000, 1)
        for g in gateways
        if g.current and g.switched_at and not g.silent
    }
    return Switch(confirmed=confirmed, silent=silent)


def describe(switch: Switch) -> str:
    if switch.silent:
        return f"NOT confirmed by {', '.join(switch.silent)}"
    if not switch.confirmed:
        return "no gateway is running"
    slowest = max(switch.confirmed.values())
    return f"{count(len(switch.confirmed), 'gateway')} switched within {slowest:g} ms"
