"""Anthropic's Messages."""

import json
import re
from collections import defaultdict
from typing import Any

from msgspec import Raw

from ..model.manifest import Release
from .base import Fields, LlmApi, Reply, ToolCall, opening, value

_RUN_BY_THE_CLIENT = ("custom", "bash_", "text_editor_", "computer_", "memory_")
"""Prefixes. Any other tool is taken to be hosted, including one that does not exist yet."""
_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Messages(LlmApi):
    headers = (("anthropic-version", "2023-06-01"),)
    last_event = re.compile(rb'"type": ?"(message_stop|error)"')

    def authorization(self, secret: str) -> tuple[str, str]:
        return "X-Api-Key", secret

    def conversation_of(self, messages: list[Any]) -> Fields:
        return {"messages": messages, "max_tokens": 1_024}

    def set_prompt(self, fields: Fields, prompt: str, replace: bool) -> None:
        own = None if replace else value(fields, "system")
        if isinstance(own, list):
            fields["system"] = [{"type": "text", "text": prompt}, *own]
        else:
            fields["system"] = f"{prompt}\n\n{own}" if own else prompt

    def set_tools(self, fields: Fields, release: Release) -> None:
        fields["tools"] = [
            {"input_schema" if key == "parameters" else key: item for key, item in tool.items()}
            for tool in release.tools or ()
        ]

    def set_schema(self, fields: Fields, schema: Any) -> None:
        shape = {"type": "json_schema", "schema": schema}
        fields["output_config"] = (value(fields, "output_config") or {}) | {"format": shape}

    def acts_at_provider(self, fields: Fields) -> bool:
        kinds = (tool.get("type") or "custom" for tool in value(fields, "tools") or ())
        hosted = not all(kind.startswith(_RUN_BY_THE_CLIENT) for kind in kinds)
        return hosted or any(value(fields, name) for name in ("mcp_servers", "container"))

    def conversation(self, fields: Fields) -> str | None:
        return opening(value(fields, "messages", list[Raw]))

    def gather(self, events: list[Any]) -> Any:
        message: dict[str, Any] = {}
        blocks: dict[int, dict[str, Any]] = {}
        pieces: defaultdict[int, list[str]] = defaultdict(list)
        for event in events:
            match event.get("type"):
                case "message_start":
                    message = event["message"]
                case "content_block_start":
                    blocks[event["index"]] = event["content_block"]
                case "content_block_delta":
                    delta = event["delta"]
                    pieces[event["index"]].append(
                        delta.get("text") or delta.get("partial_json") or ""
                    )
                case "message_delta":
                    counted = {key: n for key, n in (event.get("usage") or {}).items() if n}
                    message |= event["delta"] | {"usage": (message.get("usage") or {}) | counted}
                case "error":
                    return None
        for index, block in blocks.items():
            if block["type"] == "text":
                block["text"] += "".join(pieces[index])
            elif arguments := "".join(pieces[index]):
                block["input"] = arguments
        return message | {"content": list(blocks.values())}

    def read(self, document: Any) -> Reply | None:
        blocks, usage = document["content"], document.get("usage")
        spent = (sum(usage.get(k) or 0 for k in _INPUT), usage["output_tokens"]) if usage else None
        return Reply(
            document,
            text="".join(block["text"] for block in blocks if block["type"] == "text"),
            refused=document.get("stop_reason") == "refusal",
            tool_calls=tuple(
                ToolCall(block["name"], _as_json(block["input"]))
                for block in blocks
                if block["type"].endswith("tool_use")
            ),
            tokens=spent,
            model=document.get("model"),
        )


def _as_json(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
