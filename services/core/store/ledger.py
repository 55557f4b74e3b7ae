"""A rollout's counts, in which nothing is counted twice and nothing vanishes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from redis.asyncio import Redis

from ..model.events import TICK
from ..model.evidence import Evidence, Key, Tally, live_pairs
from ..model.policy import Policy
from ..model.status import Exposure
from .connection import script
from .gateways import LEASE

_PIPELINE_ALLOWANCE = 15
"""Seconds beyond the policy's time-out after which an unfinished request is reported lost."""


class Claim(NamedTuple):
    won: bool
    revision: int
    now: float


class Ledger:
    def __init__(self, redis: Redis) -> None:
        self._claim = script(redis, __file__, "claim")
        self._commit = script(redis, __file__, "tally", "commit")
        self._admit = script(redis, __file__, "tally", "admit")
        self._settle = script(redis, __file__, "settle")

    async def claim(self, service: str, producer: str, sequence: int) -> Claim:
        won, revision, now = await self._claim(args=[service, producer, sequence])
        return Claim(bool(won), revision, float(now))

    async def commit(self, rollout: str, producer: str, sequence: int, tally: Tally) -> None:
        await self._commit(args=[rollout, producer, sequence, _encode(tally)])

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
        counts, settled, fields, users, in_flight = reply
        ledger = dict(_pairs(fields))
        # A gateway that died may have sent exchanges that it never got to report as eligible.
        by_source: Counter[tuple[int, bytes]] = Counter()
        for name, n in ledger.items():
            if b"|" in name:
                _, step, source = name.split(b"|", 2)
                by_source[int(step), source] = max(by_source[int(step), source], int(n))
        eligible: Counter[int] = Counter()
        for (at, _), total in by_source.items():
            eligible[at] += total
        counted = {Key.parse(name): int(n) for name, n in _pairs(counts)}
        # Likewise, a pair can be counted before its gateway reports the exposure.
        served = max(int(ledger.get(b"exposed", 0)), live_pairs(counted).total())
        return Evidence(
            counts=counted,
            settled={Key.parse(name): int(n) for name, n in _pairs(settled)},
            eligible=eligible,
            in_flight=in_flight,
            exposed=Exposure(requests=served, users=users),
        )


def _pairs(flat: list[bytes]) -> Iterator[tuple[bytes, bytes]]:
    return zip(flat[::2], flat[1::2], strict=True)


def _encode(tally: Tally) -> bytes:
    ledger = Counter({"exposed": tally.exposed_requests, "flow": tally.eligible.total()})
    counts: Counter[str] = Counter()
    ticks: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for side, sign, origins in (
        ("eligible", 1, tally.eligible),
        ("accounted", -1, tally.accounted),
    ):
        for origin, n in origins.items():
            ledger[f"{side}|{origin.step}|{origin.source}"] += n
            ticks[origin.tick]["unfinished"] += sign * n
    for (tick, key), n in tally.counts.items():
        name = str(key)
        counts[name] += n
        ticks[tick][name] += n
    return msgspec.json.encode(
        {
            "ledger": ledger,
            "counts": counts,
            "ticks": ticks,
            "units": tally.exposed_units,
            "has_pairs": tally.has_pairs,
        }
    )
