"""Who is signed in to the web console. A session is stored under its id's digest, and sealed."""

import hashlib
import secrets
from typing import Any

from redis.asyncio import Redis

LIFETIME = 7 * 86_400


def _key(session: str, part: str = "") -> str:
    return f"lastgood:session:{hashlib.sha256(session.encode()).hexdigest()}{part}"


class Sessions:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis

    async def begin(self, sealed: bytes) -> str:
        await self._redis.set(_key(session := secrets.token_urlsafe()), sealed, ex=LIFETIME)
        return session

    async def find(self, session: str) -> bytes | None:
        sealed: bytes | None = await self._redis.get(_key(session))
        return sealed

    async def end(self, session: str) -> None:
        await self._redis.delete(_key(session))

    async def leave_note(self, session: str, sealed: bytes) -> None:
        """For the next page that it opens."""
        await self._redis.set(_key(session, ":note"), sealed, ex=60)

    async def take_note(self, session: str) -> bytes | None:
        sealed: bytes | None = await self._redis.getdel(_key(session, ":note"))
        return sealed
