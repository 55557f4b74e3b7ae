"""An LLM provider for tests. It speaks the three APIs, plain and streamed."""

import asyncio
import json
from dataclasses import dataclass

from aiohttp import web

ROUTES = ["POST /v1/chat/completions", "POST /v1/responses", "POST /v1/messages"]
ARGUMENTS = '{"city": "서울"}'


@dataclass
class Provider:
    """A behaviour for an Upstream. It calls a tool if the request offers any."""

    text: str = "안녕하세요 👋🏽"
    model: str = "model-1"
    tokens_out: int = 7
    tool: str = "weather"
    bytes_at_a_time: int = 1 << 20
    events_before_cut: int | None = None

    async def __call__(self, call):
        speak = {
            "completions": self._chat,
            "responses": self._responses,
            "messages": self._messages,
        }
        whole, events = speak[call.request.path.rpartition("/")[2]](bool(call.json.get("tools")))
        if not call.json.get("stream"):
            return web.json_response(whole)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(call.request)
        stream = b"".join(map(_frame, events[: self.events_before_cut]))
        for start in range(0, len(stream), self.bytes_at_a_time):
            await response.write(stream[start : start + self.bytes_at_a_time])
            await asyncio.sleep(0)
        return response

    def _chat(self, calls_tool):
        head = {"id": "c", "created": 0, "model": self.model}
        usage = {"prompt_tokens": 9, "completion_tokens": self.tokens_out, "total_tokens": 0}
        message, finish = {"role": "assistant", "content": self.text}, "stop"
        deltas = [{"content": character} for character in self.text]
        if calls_tool:
            call = {
                "id": "t",
                "type": "function",
                "function": {"name": self.tool, "arguments": ARGUMENTS},
            }
            message, finish = (
                {"role": "assistant", "content": None, "tool_calls": [call]},
                "tool_calls",
            )
            parts = [call | {"function": {"name": self.tool, "arguments": ""}}]
            parts += [{"function": {"arguments": character}} for character in ARGUMENTS]
            deltas = [{"tool_calls": [part | {"index": 0}]} for part in parts]
        choices = [{"delta": delta} for delta in ({"role": "assistant"}, *deltas)]
        choices.append({"delta": {}, "finish_reason": finish})
        chunk = head | {"object": "chat.completion.chunk"}
        events = [chunk | {"choices": [choice | {"index": 0}]} for choice in choices]
        choice = {"index": 0, "message": message, "finish_reason": finish}
        whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
        return whole, [*events, chunk | {"choices": [], "usage": usage}, "[DONE]"]

    def _responses(self, calls_tool):
        content = [{"type": "output_text", "text": self.text, "annotations": []}]
        item = {"type": "message", "id": "m", "role": "assistant", "content": content}
        if calls_tool:
            item = {
                "type": "function_call",
                "call_id": "t",
                "name": self.tool,
                "arguments": ARGUMENTS,
            }
        head = {"id": "r", "object": "response", "model": self.model}
        usage = {"input_tokens": 9, "output_tokens": self.tokens_out}
        whole = head | {"status": "completed", "output": [item], "usage": usage}
        return whole, [
            {
                "type": "response.created",
                "response": head | {"status": "in_progress", "output": []},
            },
            *(
                {"type": "response.output_text.delta", "delta": c}
                for c in self.text
                if not calls_tool
            ),
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": whole},
        ]

    def _messages(self, calls_tool):
        block, start, stop = {"type": "text", "text": self.text}, {"text": ""}, "end_turn"
        deltas = [{"type": "text_delta", "text": character} for character in self.text]
        if calls_tool:
            block = {
                "type": "tool_use",
                "id": "t",
                "name": self.tool,
                "input": json.loads(ARGUMENTS),
            }
            start, stop = {"input": {}}, "tool_use"
            deltas = [{"type": "input_json_delta", "partial_json": c} for c in ARGUMENTS]
        head = {"id": "m", "type": "message", "role": "assistant", "model": self.model}
        usage = {"input_tokens": 9, "output_tokens": self.tokens_out}
        opening = head | {"content": [], "usage": usage | {"output_tokens": 1}}
        return head | {"content": [block], "stop_reason": stop, "usage": usage}, [
            {"type": "message_start", "message": opening},
            {"type": "content_block_start", "index": 0, "content_block": block | start},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": 0},
            {
                "type": "message_delta",
                "delta": {"stop_reason": stop},
                "usage": {"output_tokens": self.tokens_out},
            },
            {"type": "message_stop"},
        ]


def _frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()
