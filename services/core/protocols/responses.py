"""OpenAI's Responses."""

import re
from typing import Any

from msgspec import Raw

from ..model.manifest import Release
from .base import Fields, LlmApi, Reply, ToolCall, opening, value
from .chat import SYSTEM_ROLES

_RUN_BY_THE_CLIENT = (
    "function", "custom", "local_shell", "apply_patch", "computer", "computer_use_preview",
)  # fmt: skip
"""Any other tool is taken to be hosted, including one that does not exist yet."""
_ACTING_ITEMS = ("mcp_approval_response", "additional_tools")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class Responses(LlmApi):
    last_event = re.compile(rb'"type": ?"(response\.(completed|incomplete|failed)|error)"')

    def conversation_of(self, messages: list[Any]) -> Fields:
        return {"input": messages}

    def set_prompt(self, fields: Fields, prompt: str, replace: bool) -> None:
        own = None if replace else value(fields, "instructions")
        fields["instructions"] = f"{prompt}\n\n{own}" if own else prompt
        if replace and isinstance(items := value(fields, "input"), list):
            fields["input"] = [item for item in items if item.get("role") not in SYSTEM_ROLES]

    def set_tools(self, fields: Fields, release: Release) -> None:
        fields["tools"] = [{"type": "function", **tool} for tool in release.tools or ()]

    def set_schema(self, fields: Fields, schema: Any) -> None:
        shape = {"type": "json_schema", "name": "answer", "schema": schema, "strict": True}
        fields["text"] = (value(fields, "text") or {}) | {"format": shape}

    def leave_no_trace(self, fields: Fields) -> None:
        fields["store"] = False

    def acts_at_provider(self, fields: Fields) -> bool:
        items = value(fields, "input")
        return (
            # A stored prompt may bring hosted tools that the request does not show.
            any(value(fields, name) for name in ("conversation", "background", "prompt"))
            or any(t.get("type") not in _RUN_BY_THE_CLIENT for t in value(fields, "tools") or ())
            or (isinstance(items, list) and any(i.get("type") in _ACTING_ITEMS for i in items))
        )

    def conversation(self, fields: Fields) -> str | None:
        if named := value(fields, "conversation"):
            return str(named["id"] if isinstance(named, dict) else named)
        # A stored response is continued by its id alone, which says nothing of how it began.
        if value(fields, "store") is not False or value(fields, "previous_response_id"):
            user = value(fields, "user") or value(fields, "safety_identifier")
            return user if isinstance(user, str) else None
        given = value(fields, "input", str | list[Raw])
        return given if isinstance(given, str) else opening(given)

    def gather(self, events: list[Any]) -> Any:
        return next((e["response"] for e in reversed(events) if e.get("type") in _ENDINGS), None)

    def read(self, document: Any) -> Reply | None:
        if document.get("error") or document.get("status") == "failed":
            return None
        output, usage = document["output"], document.get("usage")
        parts = [part for item in output if item["type"] == "message" for part in item["content"]]
        cut_short = (document.get("incomplete_details") or {}).get("reason")
        return Reply(
            document,
            text="".join(part.get("text") or part.get("refusal") or "" for part in parts),
            refused=cut_short == "content_filter" or any(p["type"] == "refusal" for p in parts),
            tool_calls=tuple(
                ToolCall(
                    item.get("name") or item["type"].removesuffix("_call"),
                    str(item.get("arguments") or item.get("input") or ""),
                )
                for item in output
                if item["type"].endswith("_call")
            ),
            tokens=(usage["input_tokens"], usage["output_tokens"]) if usage else None,
            model=document.get("model"),
        )
