"""OpenAI's Chat Completions, which most other servers speak too."""

import re
from collections import defaultdict
from typing import Any

import msgspec
from msgspec import Raw

from ..model.manifest import Release
from .base import Fields, LlmApi, Reply, ToolCall, opening, value

SYSTEM_ROLES = ("system", "developer")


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

    def gather(self, events: list[Any]) -> Any:
        document: dict[str, Any] = {}
        texts: defaultdict[str, list[str]] = defaultdict(list)
        calls: defaultdict[int, dict[str, str]] = defaultdict(lambda: {"name": "", "arguments": ""})
        finish_reason = None
        for event in events:
            if event.get("error"):
                return None
            document |= {key: item for key, item in event.items() if item}
            for choice in event.get("choices") or ():
                if choice.get("index"):
                    continue
                finish_reason = choice.get("finish_reason") or finish_reason
                delta = choice.get("delta") or {}
                for key in ("content", "refusal"):
                    texts[key].append(delta.get(key) or "")
                for call in delta.get("tool_calls") or ():
                    for key, part in _called(call).items():
                        calls[call.get("index", 0)][key] += part
        message: dict[str, Any] = {key: "".join(parts) or None for key, parts in texts.items()}
        message["tool_calls"] = [{"type": "function", "function": call} for call in calls.values()]
        return document | {"choices": [{"message": message, "finish_reason": finish_reason}]}

    def read(self, document: Any) -> Reply | None:
        choice, usage = document["choices"][0], document.get("usage")
        message = choice["message"]
        if choice.get("finish_reason") == "error":
            return None
        return Reply(
            document,
            text=message.get("content") or message.get("refusal") or "",
            refused=bool(message.get("refusal")) or choice.get("finish_reason") == "content_filter",
            tool_calls=tuple(ToolCall(**_called(call)) for call in message.get("tool_calls") or ()),
            tokens=(usage["prompt_tokens"], usage["completion_tokens"]) if usage else None,
            model=document.get("model"),
        )


def _called(call: Any) -> dict[str, str]:
    tool = call.get("function") or call.get("custom") or {}
    arguments = tool.get("arguments") or tool.get("input") or ""
    return {"name": tool.get("name") or "", "arguments": str(arguments)}
