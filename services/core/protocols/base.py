"""What every API's adapter provides. By itself, it is the adapter for plain JSON."""

import re
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct

from ..model.manifest import Release

Fields = dict[str, Any]
"""A request's top-level fields. Those that nobody has looked at are still Raw bytes."""
TEXT_FIELDS = b"content|text|delta|refusal|arguments|partial_json"
"""Where a stream's events carry what a client sees, in any of the APIs."""


class ToolCall(NamedTuple):
    name: str
    arguments: str


class Reply(Struct, frozen=True, gc=False):
    """An answer, whichever API it came through and whether or not it was streamed."""

    document: Any
    text: str
    refused: bool = False
    tool_calls: tuple[ToolCall, ...] = ()
    tokens: tuple[int, int] | None = None
    """In and out."""
    model: str | None = None
    alternatives: tuple["Reply", ...] = ()
    """The other choices, where the request asked for several."""
    reasoning: str = ""
    is_wrapped: bool = True
    """Whether the document is an API's envelope around the text, or the text itself, parsed."""

    @property
    def declines(self) -> bool:
        return self.refused or not (self.tool_calls or self.text.strip())


def value(fields: Fields, name: str, kind: Any = Any) -> Any:
    found = fields.get(name)
    return msgspec.json.decode(found, type=kind) if isinstance(found, Raw) else found


def opening(messages: list[Any]) -> str | None:
    """The text of the first user message, which each later turn of a conversation repeats."""
    for raw in messages:
        message = msgspec.json.decode(raw)
        if message.get("role") == "user":
            content = message["content"]
            return (
                content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
            )
    return None


class Api:
    """Readers may raise LookupError, TypeError, AttributeError or ValueError at an odd shape."""

    headers: tuple[tuple[str, str], ...] = ()
    """Those that a request of our own making needs."""

    def asking(
        self, prompt: str, context: str | None = None, trace: Fields | None = None
    ) -> Fields:
        """A request that holds only this prompt."""
        return (trace or {}) | {"prompt": prompt} | ({"context": context} if context else {})

    def authorization(self, secret: str) -> tuple[str, str]:
        return "Authorization", f"Bearer {secret}"

    def set_prompt(self, fields: Fields, prompt: str, replace: bool) -> None:
        fields["system_prompt"] = prompt

    def set_tools(self, fields: Fields, release: Release) -> None:
        fields["tools"] = release.tools

    def set_schema(self, fields: Fields, schema: Any) -> None:
        fields["response_schema"] = schema

    def leave_no_trace(self, fields: Fields) -> None:
        """Make the request one that the provider does not store."""

    def acts_at_provider(self, fields: Fields) -> bool:
        return False

    def conversation(self, fields: Fields) -> str | None:
        """Something that is the same in every turn of the request's conversation."""
        return None


class LlmApi(Api, ABC):
    last_event: re.Pattern[bytes]
    """Found in a stream once it is complete."""

    def asking(
        self, prompt: str, context: str | None = None, trace: Fields | None = None
    ) -> Fields:
        parts = context, msgspec.json.encode(trace).decode() if trace else None, prompt
        return self.conversation_of([{"role": "user", "content": "\n\n".join(filter(None, parts))}])

    def conversation_of(self, messages: list[Any]) -> Fields:
        return {"messages": messages}

    def last_event_for(self, request_body: bytes) -> re.Pattern[bytes]:
        return self.last_event

    @abstractmethod
    def gather(self, events: list[Any]) -> Any:
        """The document that a stream's events add up to; None if the stream is unfinished."""

    @abstractmethod
    def read(self, document: Any) -> Reply | None:
        """None if the document reports a failure."""
