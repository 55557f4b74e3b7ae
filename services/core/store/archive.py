"""Every lasting key, read out of Redis and added back to it. Adding never overwrites.

Plain commands carry the values, since DUMP's format differs between Redis and Valkey.
"""

import re
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from itertools import chain
from typing import Any, Literal

from msgspec import Struct
from redis.asyncio import Redis

from . import keys
from .connection import script

Kind = Literal["string", "hash", "set", "zset", "stream"]

_PASSING = re.compile(
    r"lastgood:(stream:.*|gateways|barrier|alerting|service:[^:]+:(alerts|standing|alert:.*))"
)
"""Queues and heartbeats. Neither they nor any key that expires are state."""
_READ: dict[Kind, Callable[[Any, str], Any]] = {
    "string": lambda redis, key: redis.get(key),
    "hash": lambda redis, key: redis.hgetall(key),
    "set": lambda redis, key: redis.smembers(key),
    "zset": lambda redis, key: redis.zrange(key, 0, -1, withscores=True),
}
_ADD: dict[Kind, tuple[str, ...]] = {
    "string": ("SETNX",),
    "hash": ("HSETNX",),
    "set": ("SADD",),
    "zset": ("ZADD", "NX"),
}
_PAGE = 500


class Item(Struct, frozen=True, forbid_unknown_fields=True):
    key: str
    kind: Kind
    rows: list[list[bytes]]
    """A value, member, field and value, score and member, or id with fields and values."""


class Archive:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._swap = script(redis, __file__, "swap")

    async def items(self) -> AsyncIterator[Item]:
        """A state is read after its trail and before its documents, so neither outruns the next."""
        kinds = await self._lasting()
        for key in [key for key, kind in kinds.items() if kind == "stream"]:
            yield Item(key, kinds.pop(key), await self._entries(key))
        for group in _by_owner(sorted(kinds, key=lambda key: (key == keys.DOCUMENTS, key))):
            at_once = self._redis.pipeline()
            for key in group:
                _READ[kinds[key]](at_once, key)
            for key, value in zip(group, await at_once.execute(), strict=True):
                if value:
                    yield Item(key, kinds[key], _rows(kinds[key], value))

    async def add(self, items: Sequence[Item]) -> None:
        by_key = {item.key: item for item in items}
        for group in _by_owner(by_key):
            # Two sets of counts cannot be mixed, so a rollout that has any keeps its own.
            if group[0].startswith("lastgood:rollout:") and await self._redis.exists(*group):
                continue
            for item in map(by_key.__getitem__, group):
                if item.kind == "stream":
                    await self._merge(item)
                else:
                    command, *options = _ADD[item.kind]
                    await self._send((command, item.key, *options, *row) for row in item.rows)

    async def _lasting(self) -> dict[str, Kind]:
        found = {key.decode() async for key in self._redis.scan_iter("lastgood:*", _PAGE)}
        names = [key for key in found if not _PASSING.fullmatch(key)]
        facts = await self._send((ask, key) for key in names for ask in ("TTL", "TYPE"))
        return {
            key: kind.decode()
            for key, ttl, kind in zip(names, facts[::2], facts[1::2], strict=True)
            if ttl == -1 and kind != b"none"  # It may have gone between the two questions.
        }

    async def _entries(self, key: str) -> list[list[bytes]]:
        rows: list[list[bytes]] = []
        while page := await self._redis.xrange(
            key, b"(" + rows[-1][0] if rows else "-", count=_PAGE
        ):
            rows += [[entry, *chain(*fields.items())] for entry, fields in page]
        return rows

    async def _merge(self, item: Item) -> None:
        """A stream only grows at its end, so older entries go in by building it anew."""
        present = await self._entries(item.key)
        merged = {row[0]: row for row in (*item.rows, *present)}
        if len(merged) == len(present):
            return
        draft = f"lastgood:draft:{secrets.token_hex(8)}"
        ordered = sorted(merged.values(), key=lambda row: [*map(int, row[0].split(b"-"))])
        adding = [("XADD", draft, *row) for row in ordered]
        await self._send([adding[0], ("EXPIRE", draft, 3_600), *adding[1:]])
        await self._swap(args=[item.key, draft, b"(" + present[-1][0] if present else "-"])

    async def _send(self, commands: Iterable[tuple[Any, ...]]) -> list[Any]:
        """In small batches, so that a kill never waits behind them."""
        replies, batch = [], self._redis.pipeline(transaction=False)
        for command in commands:
            if len(batch.execute_command(*command)) >= _PAGE:
                replies += await batch.execute()
        return replies + list(await batch.execute())


def _by_owner(names: Iterable[str]) -> list[list[str]]:
    """The keys of each service and of each rollout together, and every other alone."""
    groups = defaultdict(list)
    for name in names:
        groups[tuple(name.split(":")[:3])].append(name)
    return list(groups.values())


def _rows(kind: Kind, value: Any) -> list[list[bytes]]:
    match kind:
        case "hash":
            return [list(pair) for pair in value.items()]
        case "set":
            return [[member] for member in value]
        case "zset":
            return [[repr(score).encode(), member] for member, score in value]
    return [[value]]
