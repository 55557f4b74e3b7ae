"""A rollout's counts, in which nothing is counted twice and nothing vanishes."""

from collections import Counter
from typing import Any, NamedTuple

import msgspec
from redis.asyncio import Redis

from ..model.events import TICK, Exchanges
from ..model.evidence import Epoch, Evidence, Key, Tally, pairs_in
from ..model.monitors import Reading
from ..model.policy import Policy
from ..model.status import Exposure
from . import keys, readings
from .connection import fields_of, script
from .gateways import LEASE

_PIPELINE_ALLOWANCE = 15
"""Seconds beyond the policy's time-out after which an unfinished request is reported lost."""
_EPOCHS_HELD = 200


class Claim(NamedTuple):
    won: bool
    revision: int
    now: float


class Ledger:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._known_epochs: dict[tuple[str, int], Epoch] = {}
        self._claim = script(redis, __file__, "claim")
        self._commit = script(redis, __file__, "tally", "commit")
        self._admit = script(redis, __file__, "tally", "admit")
        self._settle = script(redis, __file__, "settle")

    async def claim(self, batch: Exchanges, attempt: str) -> Claim:
        """Safe to repeat with the same `attempt`, which names this delivery of the batch."""
        steps = msgspec.json.encode(Counter([exchange.step for exchange in batch.exchanges]))
        won, revision, now = await self._claim(
            args=[batch.service, batch.rollout, batch.producer, batch.sequence, attempt, steps]
        )
        return Claim(bool(won), revision, float(now))

    async def commit(self, rollout: str, producer: str, sequence: int, tally: Tally) -> None:
        await self._commit(args=[rollout, producer, sequence, _encode(producer, tally)])

    async def admit(
        self, rollout: str, source: str, tick: int, events: list[tuple[str, int]], memory: int
    ) -> list[int]:
        """Which of the events, each an id and a step, are new. Those now count as eligible."""
        fresh: list[int] = await self._admit(
            args=[rollout, source, tick, memory, msgspec.json.encode(events)]
        )
        return fresh

    async def evidence(self, rollout: str, policy: Policy) -> Evidence:
        patience = policy.timeout + _PIPELINE_ALLOWANCE
        reply = await self._settle(args=[rollout, TICK, patience, LEASE])
        counts, settled, fields, users, in_flight, numbers, alive = reply
        ledger = dict(fields_of(fields))
        # A gateway that died may have sent exchanges that it never got to report as eligible.
        by_source: Counter[tuple[int, bytes]] = Counter()
        for name, n in ledger.items():
            if b"|" in name:
                _, step, source = name.split(b"|", 2)
                by_source[int(step), source] = max(by_source[int(step), source], int(n))
        eligible: Counter[int] = Counter()
        for (at, source), total in by_source.items():
            eligible[at] += total
            if source in alive:  # It is about to report these.
                in_flight += total - int(ledger.get(b"eligible|%d|%s" % (at, source), 0))
        counted = {Key.parse(name): int(n) for name, n in fields_of(counts)}
        # Likewise, a pair can be counted before its gateway reports the exposure.
        served = max(int(ledger.get(b"exposed", 0)), pairs_in(counted, live_only=True))
        users = min(users, served + int(ledger.get(b"evaluations", 0)))  # They are an estimate.
        return Evidence(
            counts=counted,
            settled={Key.parse(name): int(n) for name, n in fields_of(settled)},
            eligible=eligible,
            in_flight=in_flight,
            epochs=await self._epochs(rollout, sorted(map(int, numbers))),
            exposed=Exposure(requests=served, users=users),
            readings={
                name: Reading.model_validate_json(stored)
                for name in policy.monitors
                if (stored := ledger.get(readings.FIELD + name.encode()))
            },
        )

    async def begin_epoch(self, rollout: str, number: int, epoch: Epoch, spent: list[int]) -> None:
        """If several workers begin the same epoch, the first one's stands."""
        counts = {str(key).encode(): n for key, n in epoch.settled.items()}
        key, steps = keys.rollout(rollout, "epochs"), self._redis.pipeline()
        steps.hsetnx(key, number, msgspec.msgpack.encode((epoch.step, epoch.at, counts)))
        await (steps.hdel(key, *spent) if spent else steps).execute()

    async def _epochs(self, rollout: str, numbers: list[int]) -> dict[int, Epoch]:
        """An epoch never changes, so each is fetched once."""
        found = {n: epoch for n in numbers if (epoch := self._known_epochs.get((rollout, n)))}
        if missing := [n for n in numbers if n not in found]:
            stored = await self._redis.hmget(keys.rollout(rollout, "epochs"), missing)
            for number, packed in zip(missing, stored, strict=True):
                if packed:
                    step, at, counts = msgspec.msgpack.decode(packed)
                    found[number] = Epoch(step, at, {Key.parse(k): n for k, n in counts.items()})
            others = [item for item in self._known_epochs.items() if item[0][0] != rollout]
            self._known_epochs = dict(others[-_EPOCHS_HELD:]) | {
                (rollout, n): e for n, e in found.items()
            }
        return found


def _encode(producer: str, tally: Tally) -> bytes:
    flow = tally.eligible.total() + tally.evaluations
    ledger = +Counter(exposed=tally.exposed_requests, evaluations=tally.evaluations, flow=flow)
    unfinished: Counter[int] = Counter()
    for side, sign, origins in (
        ("eligible", 1, tally.eligible),
        ("accounted", -1, tally.accounted),
    ):
        for origin, n in origins.items():
            ledger[f"{side}|{origin.step}|{origin.source}"] += n
            unfinished[origin.tick] += sign * n
    for origin, n in tally.accounted.items():
        if origin.source == producer:  # A gateway's own skips, which no worker will claim.
            ledger[f"sent|{origin.step}|{producer}"] += n
    return msgspec.json.encode(
        {
            "ledger": ledger,
            "counts": [(str(tick), *rest, cells) for (tick, *rest), cells in tally.counts.items()],
            "unfinished": unfinished,
            "units": tally.exposed_units,
            "has_pairs": tally.has_pairs,
        }
    )
