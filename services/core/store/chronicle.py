"""What the audit trail says of a service's releases and rollouts, kept so that it is read once.

The summary is only a cache. It expires, so no export holds it, and it is made again from the
trail whenever it is missing or a restore has put older decisions in.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct, field
from redis.asyncio import Redis

from ..model.releases import Ending
from . import keys

_PART = "chronicle:1"
"""The number changes with the summary's form."""
_KEPT_FOR = 365 * 86_400
_PAGE = 100
"""Small enough that a kill never waits behind one."""


class _Decision(Struct, frozen=True):
    """Only these fields are decoded, which skips a breach's counts."""

    action: str
    actor: str
    message: str
    at: float
    release: str | None = None
    rollout: str | None = None
    baseline: str | None = None
    report: str | None = None


class Episode(Struct, array_like=True, gc=False):
    """One rollout."""

    id: str
    candidate: str
    baseline: str | None
    began: float
    report: str | None
    outcome: Ending = "running"
    ended: float | None = None
    reason: str | None = None


class Origin(Struct, frozen=True, gc=False):
    release: str
    how: Literal["edited", "refined"]


class Figure(Struct, frozen=True, gc=False):
    n: int
    baseline: float | None = None
    candidate: float | None = None


class _Side(Struct, frozen=True, gc=False):
    digest: str


class _Pins(Struct, frozen=True, gc=False):
    dataset: str


class Grades(Struct, frozen=True, gc=False):
    """The part of a report that a listing needs."""

    id: str
    graded_at: datetime
    dataset: str
    pins: _Pins
    scores: dict[str, Figure]
    baseline: _Side | None = None


class _Manifest(Struct, frozen=True):
    origin: Origin | None = None


class _Release(Struct, frozen=True):
    manifest: _Manifest


class Facts(Struct, frozen=True, array_like=True, gc=False):
    origin: Origin | None
    grades: Grades | None


class Chronicle(Struct):
    position: bytes = b"0-0"
    length: int = 0
    """The last entry that was read, and how many were."""
    adopted: str | None = None
    registered: dict[str, tuple[float, str]] = field(default_factory=dict)
    """When, and by whom."""
    rollouts: dict[str, Episode] = field(default_factory=dict)
    """Oldest first."""
    facts: dict[str, Facts] = field(default_factory=dict)

    def note(self, decision: _Decision) -> None:
        release, latest = decision.release or "", next(reversed(self.rollouts.values()), None)
        match decision.action:
            case "apply" if release:
                self.registered.setdefault(release, (decision.at, decision.actor))
            case "adopt":
                self.adopted = self.adopted or release
            case "gate":
                self.facts.pop(release, None)
            case "start" if decision.rollout:
                self.rollouts[decision.rollout] = Episode(
                    decision.rollout, release, decision.baseline, decision.at, decision.report
                )
            case "promote" | "abort" if own := self.rollouts.get(decision.rollout or ""):
                _end(own, "promoted" if decision.action == "promote" else "aborted", decision)
            case "kill" if latest and latest.candidate == release:
                _end(latest, "rolled_back", decision)
            case "kill" if latest and latest.baseline == release and latest.outcome == "running":
                _end(latest, "aborted", decision)


def _end(rollout: Episode, outcome: Ending, decision: _Decision) -> None:
    rollout.outcome, rollout.ended, rollout.reason = outcome, decision.at, decision.message


class Chronicles:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis

    async def read(self, service: str, digests: dict[str, str] | None = None) -> Chronicle:
        """Up to date, and with the facts of the releases whose digests are given."""
        stored = await self._redis.get(key := keys.service(service, _PART))
        chronicle = msgspec.msgpack.decode(stored, type=Chronicle) if stored else Chronicle()
        before = chronicle.length, len(chronicle.facts)
        while not await self._catch_up(service, chronicle):
            chronicle = Chronicle()
        unknown = [item for item in (digests or {}).items() if item[0] not in chronicle.facts]
        for start in range(0, len(unknown), _PAGE // 4):
            chronicle.facts |= await self._facts(service, unknown[start : start + _PAGE // 4])
        if (chronicle.length, len(chronicle.facts)) != before:
            # Of two readers the slower may store less, which the next one makes up.
            await self._redis.set(key, msgspec.msgpack.encode(chronicle), ex=_KEPT_FOR)
        return chronicle

    async def _catch_up(self, service: str, chronicle: Chronicle) -> bool:
        """False if the trail has changed in the part that had been read."""
        trail = keys.service(service, "audit")
        while True:
            at_once = self._redis.pipeline().xrange(trail, b"(" + chronicle.position, count=_PAGE)
            page, length = await at_once.xlen(trail).execute()
            for position, entry in page:
                chronicle.position = position
                chronicle.note(msgspec.json.decode(entry[b"record"], type=_Decision))
            chronicle.length += len(page)
            if len(page) < _PAGE:
                return bool(chronicle.length == length)

    async def _facts(self, service: str, releases: Sequence[tuple[str, str]]) -> dict[str, Facts]:
        names, digests = zip(*releases, strict=True)
        documents = await self._redis.hmget(keys.DOCUMENTS, digests)
        reports = await self._redis.hmget(keys.service(service, "reports"), names)
        return {
            name: Facts(
                msgspec.json.decode(document, type=_Release).manifest.origin,
                report and msgspec.json.decode(report.partition(b" ")[2], type=Grades),
            )
            for name, document, report in zip(names, documents, reports, strict=True)
            if document
        }
