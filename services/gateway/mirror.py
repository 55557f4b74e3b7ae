"""Packs exchanges into sealed batches for the bus. Nothing here waits."""

import asyncio
import itertools
import zlib
from collections import defaultdict

import msgspec
from msgspec.structs import replace

from ..core.bus.outbox import Outbox
from ..core.bus.seal import Seal
from ..core.model.events import LEFT, OVERSIZE, Answer, Exchange, Exchanges
from ..core.model.evidence import Origin
from ..core.routing.table import Table
from .receipt import Receipt
from .reporter import Reporter

MAX_EXCHANGE = 900 << 10
"""Request and answer together, so that a record fits a Kafka broker's default limit."""

_LINGER = 0.05
_BATCH_BYTES = 256 << 10
_BYTES_PER_EXCHANGE = 100


class Mirror:
    def __init__(self, gateway: str, outbox: Outbox, seal: Seal, reporter: Reporter) -> None:
        self._gateway, self._outbox, self._seal, self._reporter = gateway, outbox, seal, reporter
        self._sequence = itertools.count()
        self._batches: defaultdict[tuple[str, str], list[Exchange]] = defaultdict(list)
        self._size = 0

    def expect(self, rollout: str, tick: int, step: int) -> None:
        """Count a request as eligible. It must end in one call of `send` or `skip`."""
        self._reporter.tallies[rollout].eligible[Origin(self._gateway, tick, step)] += 1

    def pseudonym(self, unit: str | None) -> str:
        return self._seal.pseudonym(unit) if unit else ""

    def request_id(self, table: Table, by_candidate: bool, pseudonym: str) -> str | None:
        receipt = Receipt.of(table, by_candidate, pseudonym)
        return receipt.sealed(self._seal) if receipt else None

    def expose(self, rollout: str, pseudonym: str) -> None:
        tally = self._reporter.tallies[rollout]
        tally.exposed_requests += 1
        if pseudonym:
            tally.exposed_units.add(pseudonym)

    def skip(
        self, rollout: str, exchange: Exchange, reason: str, slices: tuple[str, ...] = ()
    ) -> None:
        origin = Origin(self._gateway, exchange.tick, exchange.step)
        self._reporter.tallies[rollout].skip(origin, exchange.by_candidate, reason, slices)

    def send(self, table: Table, exchange: Exchange) -> None:
        assert table.rollout
        service, rollout = table.service, table.rollout.id
        request, answer = exchange.request, exchange.answer
        if answer and answer.status in (401, 403) and not exchange.by_candidate:
            self.skip(rollout, exchange, "unauthorized", table.slicer.slices(request))
            return
        if answer and answer.status == LEFT and not exchange.by_candidate:
            self.skip(rollout, exchange, "client_left", table.slicer.slices(request))
            return
        overhead = (
            len(request.target) + sum(map(len, request.headers.values())) + _BYTES_PER_EXCHANGE
        )
        room = MAX_EXCHANGE - overhead - len(request.body)
        if room < 0:
            slices, room = table.slicer.slices(request), room + len(request.body)
            if room < 0 or not exchange.by_candidate:
                self.skip(rollout, exchange, "too_large", slices)
                return
            # It cannot be mirrored, but the critical graders must see every answer.
            exchange = replace(exchange, request=replace(request, body=b""), slices=slices)
        if answer and len(answer.body) > room:
            exchange = replace(exchange, answer=_squeezed(answer, room))
        size = exchange.size + overhead
        if self._size + size > _BATCH_BYTES:
            self.flush()
        if not self._batches:
            asyncio.get_running_loop().call_later(_LINGER, self.flush)
        self._batches[service, rollout].append(exchange)
        self._size += size

    def flush(self) -> None:
        for (service, rollout), exchanges in self._batches.items():
            batch = Exchanges(self._gateway, next(self._sequence), service, rollout, exchanges)
            if not self._outbox.offer(self._seal.seal(msgspec.msgpack.encode(batch))):
                for lost in exchanges:
                    self.skip(rollout, lost, "bus_full")
        self._batches.clear()
        self._size = 0


def _squeezed(answer: Answer, room: int) -> Answer:
    """A long stream of events shrinks tenfold. What still does not fit goes without its body."""
    if not answer.encoding and len(body := zlib.compress(answer.body, 1)) <= room:
        return replace(answer, body=body, encoding="deflate")
    return Answer(OVERSIZE, answer.seconds)
