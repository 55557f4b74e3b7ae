"""Finds out whether a kill worked: that every gateway followed, and the way back answers."""

import asyncio
from datetime import datetime
from typing import NamedTuple

from ..core.model.manifest import digest
from ..core.model.policy import Policy
from ..core.model.status import GatewayStatus, Proof, SmokeResult, Switch
from ..core.store import Store
from ..core.store.gateways import LEASE
from ..core.upstream.reach import why_unreachable
from ..core.words import count
from .smoke import smoke_test

_PATIENCE = 2.0
"""Seconds: a gateway that missed the push still polls within one.

Only the pauses count, so that a stall of this process is not blamed on a gateway.
"""


class Health(NamedTuple):
    """Of the release that a kill restores."""

    name: str
    digest: str
    unreachable: str | None
    smoke: tuple[SmokeResult, ...]

    @property
    def is_good(self) -> bool:
        return not self.unreachable and all(result.passed for result in self.smoke)


async def verify(store: Store, service: str, release: str, revision: int, at: datetime) -> Proof:
    # The gateways first: until they have switched, nothing else should compete with them.
    switch = await follow_gateways(store, service, release, revision, at)
    stable = (await store.services.read(service)).stable
    assert stable
    return proof(service, release, await examine(store, service, stable), switch)


async def examine(store: Store, service: str, name: str) -> Health:
    release = await store.catalog.release(service, name)
    policy = await store.catalog.document(Policy, (await store.services.read(service)).policy)
    unreachable, smoke = await asyncio.gather(
        why_unreachable(release.manifest.upstream), smoke_test(policy, release)
    )
    return Health(name, digest(release), unreachable, smoke)


async def follow_gateways(
    store: Store, service: str, release: str, revision: int, at: datetime
) -> Switch:
    was_stable = release in (await store.services.read(service)).lineage

    def may_serve_it(gateway: GatewayStatus) -> bool:
        """A gateway whose lease has run out serves no candidate, but still serves its stable."""
        return was_stable or (at - gateway.last_seen).total_seconds() < LEASE

    waited, pause = 0.0, 0.002
    while True:
        gateways = await store.gateways.serving(service, revision)
        silent = tuple(g.id for g in gateways if not g.current and may_serve_it(g))
        if not silent or waited > _PATIENCE:
            break
        await asyncio.sleep(pause)
        waited, pause = waited + pause, min(2 * pause, 0.1)
    confirmed = {
        g.id: round(max((g.switched_at - at).total_seconds(), 0) * 1000, 1)
        for g in gateways
        if g.current and g.switched_at and not g.silent
    }
    return Switch(confirmed=confirmed, silent=silent)


def proof(service: str, release: str, health: Health, switch: Switch | None) -> Proof:
    """Without a switch, none was thrown."""
    clauses = [_describe(switch)] if switch else []
    if health.unreachable:
        clauses.append(f"{health.name} CANNOT be reached ({health.unreachable})")
    if health.smoke:
        failed, sent = sum(not result.passed for result in health.smoke), len(health.smoke)
        outcome = f"FAILED {failed} of" if failed else "passed"
        clauses.append(f"{health.name} {outcome} {count(sent, 'smoke request')}")
    return Proof(
        service=service,
        release=release,
        stable=health.name,
        digest=health.digest,
        gateways=switch or Switch(),
        smoke=health.smoke,
        unreachable=health.unreachable,
        confirmed=health.is_good and switch is not None and not switch.silent,
        message="; ".join(clauses),
    )


def _describe(switch: Switch) -> str:
    if switch.silent:
        return f"NOT confirmed by {', '.join(switch.silent)}"
    if not switch.confirmed:
        return "no gateway is running"
    slowest = max(switch.confirmed.values())
    return f"{count(len(switch.confirmed), 'gateway')} switched within {slowest:g} ms"
