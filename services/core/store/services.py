"""Each service's state, and the audit trail that is written with it."""

import json
import uuid
from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime
from typing import Any

from redis.asyncio import Redis

from ..errors import NotFound, Unavailable
from ..model.audit import Decision
from ..model.manifest import as_written
from ..model.snapshot import Snapshot
from ..model.state import ServiceState
from ..words import suggestion
from . import keys
from .connection import script

Amendment = tuple[ServiceState, Decision]

_TRIES = 5


def encode_decision(decision: Decision) -> str:
    identified = decision.model_copy(update={"id": uuid.uuid4().hex})
    return identified.model_dump_json(exclude={"at", "revision"})


def under_hold(decision: Decision, state: ServiceState) -> Decision:
    """The decision, saying which hold it leaves in force."""
    hold = state.hold.kind if state.hold and state.running else None
    return decision.model_copy(update={"hold": hold})


def decode_state(fields: Iterable[tuple[bytes, bytes]]) -> ServiceState:
    return ServiceState.model_validate_json(b"{%s}" % b",".join(b'"%s":%s' % f for f in fields))


def _encode_state(state: ServiceState) -> str:
    fields = state.model_dump(mode="json")
    return json.dumps({name: json.dumps(value) for name, value in fields.items()})


class Services:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._write = script(redis, __file__, "write")
        self._note = script(redis, __file__, "note")
        self._restore = script(redis, __file__, "restore")

    async def now(self) -> datetime:
        """Redis's clock, which is the only one that decisions use."""
        seconds, microseconds = await self._redis.time()
        return datetime.fromtimestamp(seconds + microseconds / 1e6, UTC)

    async def names(self) -> list[str]:
        return sorted(name.decode() for name in await self._redis.smembers(keys.SERVICES))

    async def read(self, service: str) -> ServiceState:
        if fields := await self._redis.hgetall(keys.service(service, "state")):
            return decode_state(fields.items())
        hint = suggestion(service, await self.names()) or "; apply its policy first"
        raise NotFound(f"there is no service '{service}'{hint}")

    async def write(self, state: ServiceState, decision: Decision) -> bool:
        """Store a changed state. False if the one that it was made from is no longer current."""
        record = encode_decision(under_hold(decision, state))
        args = [state.service, state.revision, record, _encode_state(state)]
        return bool(await self._write(args=args))

    async def amend(
        self, service: str, decide: Callable[[ServiceState, datetime], Awaitable[Amendment | None]]
    ) -> Decision | None:
        """Store what `decide` makes of the state. If the state moves meanwhile, decide again."""
        for _ in range(_TRIES):
            if not (amendment := await decide(await self.read(service), await self.now())):
                return None
            if await self.write(*amendment):
                return amendment[1]
        raise Unavailable(f"{service} kept changing, so nothing was done; try again")

    async def note(self, decision: Decision, cause: str | None = None) -> None:
        await self._note(
            args=[decision.service, encode_decision(decision), cause or uuid.uuid4().hex]
        )

    async def restore(self, snapshot: Snapshot, decision: Decision) -> None:
        state, documents = snapshot.state, snapshot.releases | snapshot.policies
        await self._restore(
            args=[
                state.service,
                state.revision,
                encode_decision(under_hold(decision, state)),
                _encode_state(state),
                json.dumps(snapshot.digests),
                json.dumps({digest: as_written(item) for digest, item in documents.items()}),
            ]
        )

    async def history(self, service: str, limit: int) -> list[Decision]:
        """The latest decisions, oldest first."""
        return [decision for _, decision in reversed(await self.trail(service, None, limit))]

    async def trail(
        self, service: str, before: str | None, limit: int
    ) -> list[tuple[str, Decision]]:
        """Newest first, each with its place in the trail."""
        key, newest = keys.service(service, "audit"), f"({before}" if before else "+"
        entries = await self._redis.xrevrange(key, newest, count=limit)
        return [(at.decode(), Decision.model_validate_json(it[b"record"])) for at, it in entries]
