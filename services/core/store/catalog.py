"""Policies and releases, stored once under their digests and never changed."""

import json
from collections.abc import Sequence
from typing import Any, TypeVar

from redis.asyncio import Redis

from ..errors import NotFound, Refused
from ..model.audit import Decision
from ..model.manifest import Release, as_written, digest
from ..model.policy import Policy
from ..words import suggestion
from . import keys
from .connection import script
from .services import encode_decision

Document = TypeVar("Document", Policy, Release)


class Catalog:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._register = script(redis, __file__, "register")

    async def register(self, entries: Sequence[tuple[Policy | Release, Decision]]) -> set[int]:
        """Store all of the documents or none. Returns the positions of those that were new."""
        encoded = [
            {
                "service": decision.service,
                "digest": digest(document),
                "document": as_written(document),
                "decision": encode_decision(decision),
                **({"release": document.name} if isinstance(document, Release) else {}),
            }
            for document, decision in entries
        ]
        outcome, detail = await self._register(args=[json.dumps(encoded)])
        if outcome == b"conflict":
            raise Refused(
                f"{entries[detail][1].release} is already registered with other content, and a "
                "release never changes; give this one a new name. Nothing was applied."
            )
        return set(detail)

    async def document(self, kind: type[Document], digest: str) -> Document:
        stored = await self._redis.hget(keys.DOCUMENTS, digest)
        if stored is None:
            raise NotFound(f"Redis holds no {kind.__name__.lower()} {digest[:12]}; apply it again")
        return kind.model_validate_json(stored)

    async def digests(self, service: str) -> dict[str, str]:
        """Of the service's releases, by name."""
        stored = await self._redis.hgetall(keys.service(service, "releases"))
        return {name.decode(): digest.decode() for name, digest in stored.items()}

    async def release(self, service: str, name: str) -> Release:
        digests = await self.digests(service)
        if name not in digests:
            hint = suggestion(name, digests) or "."
            raise NotFound(f"{service} has no release '{name}'{hint} `lastgood apply` adds one.")
        return await self.document(Release, digests[name])
