"""A model behind any OpenAI-compatible endpoint, asked for answers of a given shape."""

import asyncio
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, Self, TypeVar

import msgspec
from multidict import CIMultiDict
from yarl import URL

from ..core.errors import BadInput, Unavailable
from ..core.grading import billing
from ..core.model.bindings import Bindings, binds
from ..core.model.events import BROKEN, OVERSIZE, Answer
from ..core.model.manifest import Release
from ..core.protocols import apis, json_body
from ..core.protocols.base import Reply
from ..core.protocols.chat import Chat
from ..core.upstream.client import Session
from ..core.upstream.credentials import secret_of
from ..core.upstream.retries import is_worth_retrying, pause_after
from ..core.upstream.shadow_call import ShadowCall
from .fence import fenced

Shape = TypeVar("Shape", bound=msgspec.Struct)
Kind = Literal[
    "truncated", "malformed", "refused", "too_long", "rejected", "rate_limited", "unreachable"
]

MAX_CHARACTERS = 1_000_000
"""Of the data in one question."""

FORM = "Reply with one JSON object of this schema: "
"""Servers hold a model to the schema without always showing it to the model."""

_CHAT = Chat()
_CODE_BLOCK = re.compile(r"```(?:json)?\n(.*)```", re.DOTALL)


class ModelError(Unavailable):
    """Its message quotes neither the question nor the reply."""

    def __init__(self, kind: Kind, message: str) -> None:
        super().__init__(message)
        self.kind = kind

    @property
    def is_bad_reply(self) -> bool:
        """The model did reply, so the fault is its own and not the endpoint's."""
        return self.kind in ("truncated", "malformed", "refused")


class Model:
    """Of the manifest's `request`, only `set` and `unset` apply."""

    def __init__(
        self,
        session: Session,
        release: Release,
        credentials: Bindings | None = None,
        *,
        timeout: float = 120,
        retries: int = 3,
    ) -> None:
        """Raises Unavailable if its credential is missing, or may not go to its endpoint."""
        self.release, self.spent, self.calls = release, 0.0, 0
        self._session, self._timeout, self._retries = session, timeout, retries
        self._url = _endpoint(release)
        self._headers = {"Content-Type": "application/json"}
        if _CHAT.acts_at_provider(release.manifest.request.set):
            raise BadInput(f"{release.name} sets a tool that acts at the provider; remove it")
        if name := release.manifest.credential:
            if not binds(credentials or {}, name, self._url):
                raise Unavailable(
                    f"the policy does not let {release.name} send {name} to its upstream; "
                    f"give the judge `credentials: {{{name}: [{URL(self._url).origin()}]}}`"
                )
            self._headers.update([_CHAT.authorization(secret_of(release))])

    @classmethod
    def named_by_user(
        cls, session: Session, release: Release, *, timeout: float = 300, retries: int = 3
    ) -> Self:
        """For a manifest file given on the command line, whose credential needs no policy."""
        name = release.manifest.credential
        own: Bindings = {name: (_endpoint(release),)} if name else {}
        return cls(session, release, own, timeout=timeout, retries=retries)

    async def ask(self, instructions: str, data: Mapping[str, str], shape: type[Shape]) -> Shape:
        """`instructions` and the names in `data` are trusted, and its texts are not."""
        if sum(map(len, data.values())) > MAX_CHARACTERS:
            raise self._error("too_long", f"was not asked: over {MAX_CHARACTERS:,} characters")
        reply = await self._reply_to(self._body(instructions, data, shape))
        if reply.refused:
            raise self._error("refused", "refused to answer")
        if reply.document["choices"][0].get("finish_reason") == "length":
            raise self._error("truncated", "was cut off at its token limit; raise `max_tokens`")
        block = _CODE_BLOCK.fullmatch(text := reply.text.strip())
        try:
            decoder = msgspec.json.Decoder(shape)
            return json_body.decode(decoder.decode, (block[1] if block else text).encode())
        except apis.ODD_SHAPE:
            raise self._error("malformed", "did not reply with the JSON asked for") from None

    def _body(self, instructions: str, data: Mapping[str, str], shape: type[Shape]) -> bytes:
        changes, schema, fence = self.release.manifest.request, _schema(shape), fenced(data)
        form = FORM + msgspec.json.encode(schema).decode()
        fields = changes.set | _CHAT.conversation_of(
            [
                {"role": "system", "content": f"{instructions}\n\n{fence.rule}\n\n{form}"},
                {"role": "user", "content": fence.text},
            ]
        )
        _CHAT.set_schema(fields, schema)
        _CHAT.leave_no_trace(fields)
        return msgspec.json.encode({k: v for k, v in fields.items() if k not in changes.unset})

    async def _reply_to(self, body: bytes) -> Reply:
        call = ShadowCall(_CHAT, "POST", self._url, CIMultiDict(self._headers), body, self._timeout)
        for retries in range(self._retries + 1):
            self.calls += 1
            answer = await call.send(self._session)
            reply = apis.read(_CHAT, answer)
            self.spent += billing.of_call(self.release, body, answer, reply, self._timeout)
            if reply:
                return reply
            if retries == self._retries or not is_worth_retrying(answer):
                break
            await asyncio.sleep(pause_after(answer, retries))
        raise self._failure(answer)

    def _failure(self, answer: Answer) -> ModelError:
        status = answer.status
        if status == 429:
            return self._error("rate_limited", "is rate-limited (429); try again later")
        if status == BROKEN:
            is_late = answer.seconds >= self._timeout * 0.99
            how = f"within {self._timeout:g} s" if is_late else f"at {self._url}"
            return self._error("unreachable", f"gave no whole reply {how}")
        if status == 408 or status >= 500:
            return self._error("unreachable", f"answered {status} at {self._url}")
        if status == OVERSIZE or status < 300:
            return self._error("malformed", f"did not reply with a chat completion at {self._url}")
        suspect = {401: "credential", 403: "credential", 404: "upstream and model"}.get(
            status, "`request`, and that the text fits the model's context"
        )
        return self._error("rejected", f"answered {status} at {self._url}; check its {suspect}")

    def _error(self, kind: Kind, what: str) -> ModelError:
        return ModelError(kind, f"the model {self.release.name} {what}")


def _endpoint(release: Release) -> str:
    """Providers give their base URL both with and without the API's version."""
    base = URL(release.manifest.shadow_upstream or release.manifest.upstream)
    is_versioned = any(re.match(r"v\d", part) for part in base.parts)
    return str((base if is_versioned else base / "v1") / "chat/completions")


@lru_cache(maxsize=256)
def _schema(shape: type[msgspec.Struct]) -> dict[str, Any]:
    """As OpenAI's strict mode wants it: an object at the root, all fields required, no others."""
    _, objects = msgspec.json.schema_components([shape], ref_template="#/$defs/{name}")
    for described in objects.values():
        if fields := described.get("properties"):
            described |= {"required": list(fields), "additionalProperties": False}
            for field in fields.values():
                field.pop("default", None)
                if "enum" in field and all(isinstance(one, str) for one in field["enum"]):
                    field["type"] = "string"
    root: dict[str, Any] = objects.pop(shape.__name__)
    return root | ({"$defs": objects} if objects else {})
