"""Delivers what is on the board. Each try is a task of its own, so none waits for another."""

import asyncio
import logging

import aiohttp
from prometheus_client import Counter

from ..core.background import background
from ..core.errors import NotFound, Unavailable
from ..core.model.alerts import Event
from ..core.model.policy import Policy
from ..core.outage import Outage
from ..core.store import Store
from .alert import Alert, is_over
from .board import Board, Delivery
from .targets import Target, send, targets_of

log = logging.getLogger(__name__)

DELIVERIES = Counter(
    "lastgood_alert_deliveries",
    "Tries to deliver an alert that were sent or failed, and alerts dropped undelivered.",
    ["service", "to", "outcome"],
)
_INTERVAL = 0.2
_TIMEOUT = aiohttp.ClientTimeout(total=10)


class Courier:
    """Any number may run: the board leases each try to one."""

    def __init__(self, store: Store, board: Board) -> None:
        self._store, self._board = store, board
        self._targets: dict[str, tuple[str, dict[Target, set[Event]]]] = {}
        self._failures: dict[tuple[str, Target], str] = {}
        self._troubles: dict[str, type] = {}

    async def run(self) -> None:
        outage = Outage("deliver alerts")
        async with (
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, force_close=True),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=_TIMEOUT,
            ) as http,
            background() as tasks,
        ):
            while True:
                with outage:
                    for service in await self._board.services():
                        for delivery in await self._due_if_readable(service):
                            tasks.create_task(self._deliver(http, delivery))
                await asyncio.sleep(_INTERVAL)

    async def _due_if_readable(self, service: str) -> list[Delivery]:
        try:
            return await self._due(service)
        except (NotFound, ValueError) as error:  # The other services' alerts must still go.
            if self._troubles.get(service) is not type(error):
                log.exception("cannot deliver the alerts of %s", service)
            self._troubles[service] = type(error)
            return []

    async def _due(self, service: str) -> list[Delivery]:
        standing = await self._board.standing(service)
        state = await self._store.services.read(service)  # Second, so it is no older than they.
        for alert in standing:
            if is_over(alert, state):
                await self._board.resolve(alert, await self._store.services.now())
        due, drops = await self._board.take(service, await self._targets_of(service, state.policy))
        for target, alert in drops:
            DELIVERIES.labels(service, target.to, "dropped").inc()
            log.error("%s: gave up sending alert %s to %s", service, alert.id, target.name)
        return due

    async def _targets_of(self, service: str, digest: str) -> dict[Target, set[Event]]:
        known, targets = self._targets.get(service, ("", {}))
        if known != digest:
            targets = targets_of(await self._store.catalog.document(Policy, digest))
            self._targets[service] = digest, targets
            for target in targets:  # From 0, or Prometheus would not see the first as a rise.
                for outcome in ("sent", "failed", "dropped"):
                    DELIVERIES.labels(service, target.to, outcome)
        return targets

    async def _deliver(self, http: aiohttp.ClientSession, delivery: Delivery) -> None:
        failure = ""
        try:
            await send(http, delivery.target, delivery.alert)
        except Exception as error:  # No destination may stop the service that proves kills.
            failure = str(error) if isinstance(error, Unavailable) else type(error).__name__
        self._tell(delivery.alert, delivery.target, failure)
        with Outage("record a delivery"):  # Then its lease runs out, and it is sent again.
            await self._board.report(delivery, failure)

    def _tell(self, alert: Alert, target: Target, failure: str) -> None:
        """Counts every try, and logs each change."""
        DELIVERIES.labels(alert.service, target.to, "failed" if failure else "sent").inc()
        before = self._failures.pop((alert.service, target), "")
        if failure:
            self._failures[alert.service, target] = failure
        if failure and failure != before:
            log.warning("%s: cannot alert %s: %s", alert.service, target.name, failure)
        elif before and not failure:
            log.info("%s: can alert %s again", alert.service, target.name)
