"""Tries a service's destinations, by the same path that a real alert takes."""

import asyncio
import time
import uuid

from ..alerts.alert import Alert
from ..alerts.board import LEASE, Board
from ..alerts.service import link_to
from ..alerts.targets import targets_of
from ..core.errors import Refused
from ..core.model.base import Frozen
from ..core.model.policy import Policy
from .context import Context

_NOT_TRIED = "not tried; is the rollback service running?"


class Trial(Frozen):
    message: str
    failures: dict[str, str]


async def try_destinations(context: Context, service: str) -> Trial:
    context.require("operate")
    store, board = context.store, Board(context.store.redis)
    policy = await store.catalog.document(Policy, (await store.services.read(service)).policy)
    if not (targets := targets_of(policy)):
        raise Refused(f"the policy of {service} has no `alerts`, so nobody would be told")
    alert = Alert(
        id=uuid.uuid4().hex,
        event="test",
        service=service,
        at=await store.services.now(),
        message=f"a test by {context.actor}; nothing is wrong",
        owner=policy.owner,
        link=link_to(service),
        command=f"lastgood status {service}",
    )
    await board.post(alert)
    deadline = time.monotonic() + LEASE
    while True:
        results = {target.name: await board.failure(alert, target) for target in targets}
        if None not in results.values() or time.monotonic() > deadline:
            break
        await asyncio.sleep(0.1)
    failures = {name: why or _NOT_TRIED for name, why in results.items() if why != ""}
    lines = (f"{name}: {failures.get(name, 'delivered')}" for name in results)
    return Trial(message="\n".join(lines), failures=failures)
