"""A request and an answer as a judge reads them, with no envelope to tell whose answer it is."""

from ..core.protocols import json_body
from ..core.protocols.base import Reply


def of_request(body: bytes) -> str:
    return _decoded(body.decode(errors="replace"))


def of_reply(reply: Reply) -> str:
    calls = (
        f"[calls the tool {call.name}]\n{_decoded(call.arguments)}" for call in reply.tool_calls
    )
    return "\n".join(filter(None, ("[refuses]" * reply.refused, _decoded(reply.text), *calls)))


def _decoded(text: str) -> str:
    """An escape in JSON would hide a word from the judge, and an address from the redactor."""
    document = json_body.parse(text.encode(errors="replace"))
    return (isinstance(document, dict | list | str) and json_body.outline(document)) or text
