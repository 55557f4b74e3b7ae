"""Picks the adapter for a request, and reads an answer through it."""

import re
from collections.abc import Iterator

from ..model.events import Answer
from ..model.manifest import Release
from ..model.policy import Policy
from . import json_body
from .base import TEXT_FIELDS, Api, LlmApi, Reply
from .chat import Chat
from .encoding import MAX_ANSWER, decode
from .messages import Messages
from .responses import Responses

ODD_SHAPE = (LookupError, TypeError, AttributeError, ValueError, RecursionError)

_A_PIECE = re.compile(rb'"(?:%s)": ?("(?:[^"\\]++|\\.)*+")' % TEXT_FIELDS)

PLAIN = Api()
_BY_ENDING = {"/chat/completions": Chat(), "/responses": Responses(), "/v1/messages": Messages()}


def api_for(policy: Policy, path: str) -> Api:
    """By the path, so that an LLM's safeguards apply without anyone having to ask for them."""
    path = path.rstrip("/")
    if policy.protocol == "json":
        return PLAIN
    for ending, api in _BY_ENDING.items():
        if path.endswith(ending):
            return api
    return PLAIN


def speaks_llm(policy: Policy) -> bool:
    return any(api_for(policy, route) is not PLAIN for route in policy.routes)


def call_cap(policy: Policy, *releases: Release) -> float:
    """Mirrored calls a minute. By default far fewer where a provider's quota is likely shared."""
    metered = speaks_llm(policy) or any(release.manifest.credential for release in releases)
    return policy.budget.calls_per_minute or (3_000 if metered else 600_000)


def read(api: Api, answer: Answer) -> Reply | None:
    """None unless the answer is a whole success."""
    body = decode(answer.body, answer.encoding, MAX_ANSWER) if answer.encoding else answer.body
    if body is None or not 200 <= answer.status < 300:
        return None
    if not isinstance(api, LlmApi):
        document = json_body.parse(body)
        # An error or sign-in page, from something in front of the release.
        is_page = document is None and answer.content_type.startswith("text/html")
        return None if is_page else Reply(document, body.decode(errors="replace"), is_wrapped=False)
    try:
        if not answer.content_type.startswith("text/event-stream"):
            reply = api.read(json_body.parse(body))
        elif api.last_event.search(body):
            reply = api.read(api.gather([json_body.parse(data) for data in _events(body)]))
        else:
            return None
        return reply if reply and _is_well_typed(reply) else None
    except ODD_SHAPE:
        return None


def read_fragment(api: Api, answer: Answer) -> Reply:
    """What a client saw of an answer that was cut off."""
    body = decode(answer.body, answer.encoding, MAX_ANSWER) or b""
    if isinstance(api, LlmApi):
        pieces = (json_body.parse(found) or "" for found in _A_PIECE.findall(body))
        return Reply(None, "".join(pieces))
    return Reply(None, body.decode(errors="replace"))


def _events(stream: bytes) -> Iterator[bytes]:
    """The data of each server-sent event. The stream is whole, so no character is split."""
    for event in re.sub(rb"\r\n?", b"\n", stream.removeprefix(b"\xef\xbb\xbf")).split(b"\n\n"):
        data = b"\n".join(line[5:] for line in event.split(b"\n") if line.startswith(b"data:"))
        if data.strip() not in (b"", b"[DONE]"):
            yield data


def _is_well_typed(reply: Reply) -> bool:
    tokens_in, tokens_out = reply.tokens or (0, 0)
    if not (
        type(tokens_in) is type(tokens_out) is int
        and 0 <= min(tokens_in, tokens_out) <= tokens_in + tokens_out < 1e9
    ):
        return False
    return (
        type(reply.text) is type(reply.model or "") is str
        and (not reply.tool_calls or all(type(call.name) is str for call in reply.tool_calls))
        and all(map(_is_well_typed, reply.alternatives))
    )
