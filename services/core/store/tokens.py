"""Named tokens, in one hash under the digests of their secrets.

Fields are only ever added: a revocation is one of its own, beside the token. So the hash is its
own audit trail, and merging an older copy into it revives nothing.
"""

import hashlib
import secrets
from typing import Any

from redis.asyncio import Redis

from ..model.access import Signature, Token
from . import keys
from .connection import script

_PREFIX = "lastgood_"
"""Lets a secret scanner know a token, and spares Redis the look-up of what cannot be one."""
_REVOKED = b":revoked"


def _digest(secret: str) -> bytes:
    """A secret has 256 random bits, so a slow hash would add only latency."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest().encode()


class Tokens:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._grant = script(redis, __file__, "grant")

    async def grant(self, token: Token) -> str | None:
        """The new secret, or None if a valid token has that name."""
        secret = _PREFIX + secrets.token_urlsafe(32)
        stored = token.model_dump_json(exclude={"revoked"})
        return secret if await self._grant(args=[keys.TOKENS, _digest(secret), stored]) else None

    async def valid(self, secret: str) -> Token | None:
        """One read and no cache, so that a revocation holds on every console at once."""
        if not secret.startswith(_PREFIX):
            return None
        digest = _digest(secret)
        stored, revoked = await self._redis.hmget(keys.TOKENS, digest, digest + _REVOKED)
        return Token.model_validate_json(stored) if stored and not revoked else None

    async def revoke(self, name: str, signature: Signature) -> bool:
        """Every token of that name, since a restore can bring back a second. False if none was."""
        digests = [digest for digest, token in (await self._read()).items() if token.name == name]
        async with self._redis.pipeline() as steps:
            for digest in digests:
                steps.hsetnx(keys.TOKENS, digest + _REVOKED, signature.model_dump_json())
            return any(await steps.execute())

    async def all(self) -> list[Token]:
        """Oldest first, the revoked included."""
        return sorted((await self._read()).values(), key=lambda token: token.granted.at)

    async def _read(self) -> dict[bytes, Token]:
        fields, tokens = await self._redis.hgetall(keys.TOKENS), {}
        for digest in (field for field in fields if not field.endswith(_REVOKED)):
            tombstone = fields.get(digest + _REVOKED)
            revoked = {"revoked": tombstone and Signature.model_validate_json(tombstone)}
            tokens[digest] = Token.model_validate_json(fields[digest]).model_copy(update=revoked)
        return tokens
