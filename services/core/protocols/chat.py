"""OpenAI's Chat Completions, which most other servers speak too."""

import re
from collections import defaultdict
from typing import Any

import msgspec
from msgspec import Raw

from ..model.manifest import Release
from .base import Fields, LlmApi, Reply, ToolCall, opening, value

SYSTEM_ROLES = ("system", "developer")
_DONE = re.compile(rb"\ndata: ?\[DONE\]")
_SEVERAL_CHOICES = re.compile(rb'"n": ?([2-9]|\d\d)')


class Chat(LlmApi):
    last_event = re.compile(rb'\ndata: ?\[DONE\]|"finish_reason": ?"[a-z_]+"')

    def set_prompt(self, fields: Fields, prompt: str, replace: bool) -> None:
        messages = value(fields, "messages", list[Raw])
        if replace:
            decoded = (msgspec.json.decode(m) if isinstance(m, Raw) else m for m in messages)
            messages = [message for message in decoded if message["role"] not in SYSTEM_ROLES]
        fields["messages"] = [{"role": "system", "content": prompt}, *messages]

    def set_tools(self, fields: Fields, release: Release) -> None:
        fields["tools"] = [{"type": "function", "function": tool} for tool in release.tools or ()]

    def set_schema(self, fields: Fields, schema: Any) -> None:
        described = {"name": "answer", "schema": schema, "strict": True}
        fields["response_format"] = {"type": "json_schema", "json_schema": described}

    def leave_no_trace(self, fields: Fields) -> None:
        fields["store"] = False
        fields.pop("metadata", None)  # Refused unless the completion is stored.

    def acts_at_provider(self, fields: Fields) -> bool:
        hosted = any(
            t.get("type") not in ("function", "custom") for t in value(fields, "tools") or ()
        )
        return hosted or value(fields, "web_search_options") is not None

    def conversation(self, fields: Fields) -> str | None:
        return opening(value(fields, "messages", list[Raw]))

    def last_event_for(self, request_body: bytes) -> re.Pattern[bytes]:
        return _DONE if _SEVERAL_CHOICES.search(request_body) else self.last_event

    def gather(self, events: list[Any]) -> Any:
        document: dict[str, Any] = {}
        pieces: defaultdict[int, list[Any]] = defaultdict(list)
        for event in events:
            if event.get("error"):
                return None
            document |= {key: item for key, item in event.items() if item}
            for choice in event.get("choices") or ():
                pieces[choice.get("index") or 0].append(choice)
        return document | {"choices": [_choice(pieces[index]) for index in sorted(pieces)]}

    def read(self, document: Any) -> Reply | None:
        (first, *others), usage = document["choices"], document.get("usage")
        if first.get("finish_reason") == "error":
            return None
        tokens = (usage["prompt_tokens"], usage["completion_tokens"]) if usage else None
        alternatives = tuple([_reply(document, choice) for choice in others])
        return _reply(document, first, tokens, alternatives)


def _reply(
    document: Any,
    choice: Any,
    tokens: tuple[int, int] | None = None,
    alternatives: tuple[Reply, ...] = (),
) -> Reply:
    message = choice["message"]
    return Reply(
        document,
        message.get("content") or message.get("refusal") or "",
        bool(message.get("refusal")) or choice.get("finish_reason") == "content_filter",
        tuple([ToolCall(**_called(call)) for call in message.get("tool_calls") or ()]),
        tokens,
        document.get("model"),
        alternatives,
        str(message.get("reasoning_content") or message.get("reasoning") or ""),
    )


def _choice(pieces: list[Any]) -> Any:
    deltas = [piece.get("delta") or {} for piece in pieces]
    message: dict[str, Any] = {
        key: "".join(str(delta.get(key) or "") for delta in deltas) or None
        for key in ("content", "refusal", "reasoning_content", "reasoning")
    }
    calls: list[dict[str, str]] = []
    open_calls: dict[int | None, tuple[str | None, dict[str, str]]] = {}
    for part in (part for delta in deltas for part in delta.get("tool_calls") or ()):
        # Some servers give no index, or the same one, and tell calls apart by id alone.
        call_id, call = open_calls.get(part.get("index"), (None, None))
        if call is None or (part.get("id") or call_id) != call_id:
            calls.append(call := {"name": "", "arguments": ""})
            open_calls[part.get("index")] = part.get("id"), call
        for key, text in _called(part).items():
            call[key] += text
    message["tool_calls"] = [{"type": "function", "function": call} for call in calls]
    reason = next(filter(None, (piece.get("finish_reason") for piece in pieces)), None)
    return {"message": message, "finish_reason": reason}


def _called(call: Any) -> dict[str, str]:
    tool = call.get("function") or call.get("custom") or {}
    arguments = tool.get("arguments") or tool.get("input") or ""
    return {"name": tool.get("name") or "", "arguments": str(arguments)}
