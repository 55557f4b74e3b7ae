"""Turns reported and mirrored requests into exchanges, as if the gateway had seen them."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

from msgspec.structs import replace
from multidict import CIMultiDict

from ..core.errors import BadInput, NotFound, Unavailable
from ..core.model.base import Frozen
from ..core.model.events import Answer, Exchange
from ..core.protocols.apis import api_for
from ..core.routing.table import Table, decoded_path
from ..core.store import Store
from ..core.telemetry import tracing
from ..gateway.edge import Edge
from . import event as events
from .event import Event

MAX_AGE = 600
"""Seconds. Older events are ignored, so an id need be remembered for no longer."""
_CLOCK_SKEW = 60


class Receipt(Frozen):
    accepted: int
    ignored: dict[str, int]
    """By reason."""


class Intake:
    def __init__(self, store: Store, edge: Edge) -> None:
        self._store, self._router, self._mirror = store, edge.router, edge.mirror

    async def report(self, data: bytes, *, in_the_clear: bool = False) -> Receipt:
        """Accept events. If one is bad none is accepted, and sending one again is harmless."""
        began = time.monotonic()
        now, tick = self._router.redis_time(began), self._router.tick(began)
        ignored: Counter[str] = Counter()
        wanted: defaultdict[Table, list[tuple[Event, Exchange]]] = defaultdict(list)
        for event in events.parse(data):
            table = self._table(event.service, began)
            if in_the_clear and not table.policy.plain_events:
                raise BadInput(f"the policy of {table.service} does not set plain_events")
            if reason := _why_ignored(event, table, now):
                ignored[reason] += 1
            else:
                wanted[table].append((event, _exchange(event, table, tick, self._mirror.pseudonym)))

        accepted = 0
        for table, offered in wanted.items():
            assert table.rollout
            ids = [(event.id, exchange.step) for event, exchange in offered]
            fresh = await self._store.ledger.admit(
                table.rollout.id, self._router.id, tick, ids, MAX_AGE + _CLOCK_SKEW
            )
            for (event, exchange), is_new in zip(offered, fresh, strict=True):
                if not is_new:
                    ignored["duplicate"] += 1
                    continue
                accepted += 1
                if exchange.by_candidate:
                    self._mirror.expose(table.rollout.id, exchange.unit)
                self._send(table, exchange, event.request.headers)
        return Receipt(accepted=accepted, ignored=ignored)

    def mirrored(
        self, service: str, method: str, target: str, headers: Mapping[str, str], body: bytes
    ) -> None:
        """Accept a proxy's copy of a request. It has no answer, so shadow asks both releases."""
        began = time.monotonic()
        table = self._table(service, began)
        if table.rollout and table.judges(method, decoded_path(target)) and table.samples():
            tick, step = self._router.tick(began), table.rollout.step
            self._mirror.expect(table.rollout.id, tick, step)
            request = table.anonymiser.request(method, target, headers, body)
            unit = self._mirror.pseudonym(_unit(table, target, headers, body))
            self._send(table, Exchange(tick, step, False, request, None, unit), headers)

    def _send(self, table: Table, exchange: Exchange, headers: Mapping[str, str]) -> None:
        if tracer := tracing.tracer:
            parent = CIMultiDict(headers).get(tracing.HEADER, "")
            with tracer.span("ingest", "PRODUCER", parent, service=table.service) as span:
                exchange = replace(exchange, trace=span.link)
        self._mirror.send(table, exchange)

    def _table(self, service: str, monotonic: float) -> Table:
        table = self._router.tables.get(service)
        if not self._router.has_lease(service if table else None, monotonic):
            raise Unavailable("Redis cannot be reached; send it again later")
        if table is None:
            raise NotFound(f"no service {service[:100]!a} has a stable release")
        return table


def _why_ignored(event: Event, table: Table, now: float) -> str | None:
    rollout, age = table.rollout, now - event.time.timestamp()
    path = decoded_path(event.request.path)
    if age < -_CLOCK_SKEW:
        raise BadInput(f"an event's time is {-age:.0f} s in the future; check the clock and zone")
    if not rollout:
        return "no_rollout"
    if event.time < rollout.started or age > MAX_AGE:
        return "too_old"
    if not table.judges(event.request.method.upper(), path):
        return "other_route"
    if event.answer and event.answer.release not in (rollout.baseline, rollout.candidate):
        return "other_release"
    return None if table.samples(event.id) else "not_sampled"


def _exchange(
    event: Event, table: Table, tick: int, pseudonym: Callable[[str | None], str]
) -> Exchange:
    rollout = table.rollout
    assert rollout
    sent, got = event.request, event.answer
    headers = {"content-type": "application/json"} | {k.lower(): v for k, v in sent.headers.items()}
    request = table.anonymiser.request(
        sent.method.upper(), sent.path, headers, events.content(sent.body)
    )
    unit = pseudonym(event.unit or _unit(table, sent.path, headers, request.body))
    answer = None
    if got:
        answer = Answer(got.status, got.seconds, events.content(got.body), got.content_type.lower())
    step = rollout.step if event.time >= rollout.step_started else max(rollout.step - 1, 0)
    by_candidate = bool(got and got.release == rollout.candidate)
    ended = event.time.timestamp() + (got.seconds if got else 0)
    return Exchange(tick, step, by_candidate, request, answer, unit, ended)


def _unit(table: Table, target: str, headers: Mapping[str, str], body: bytes) -> str | None:
    return table.unit(api_for(table.policy, decoded_path(target)), headers, body)
