"""Adds to FastAPI's OpenAPI document what the routes' signatures do not show."""

from functools import cache
from typing import Any

import msgspec
from fastapi import FastAPI

from ..core.errors import PROBLEM_TYPE
from ..ingest import event
from . import ofrep
from .guard import FLAGGER, OPEN

_SCHEMAS = "#/components/schemas/"
_PROBLEM = {
    "description": "An error, as RFC 9457 has it.",
    "type": "object",
    "required": ["type", "title", "status", "detail"],
    "properties": {
        "type": {"type": "string"},
        "title": {"type": "string"},
        "status": {"type": "integer"},
        "detail": {"type": "string"},
    },
}
_FLAG_ERROR = {
    "description": "An error, as OpenFeature's remote evaluation has it.",
    "type": "object",
    "required": ["errorCode", "errorDetails"],
    "properties": {name: {"type": "string"} for name in ("key", "errorCode", "errorDetails")},
}
_REFUSALS = {
    "401": "The token is missing, wrong or revoked.",
    "403": "The token's role does not allow this.",
    "4XX": "Not found (404), refused in this state (409), too large (413) or malformed (400, 422).",
}
_UNAVAILABLE = {"503": "Redis could not be reached, or did not confirm."}


# msgspec cannot describe a field whose default is raw bytes, so these restate the bodies.
class EventRequest(event.EventRequest):
    body: Any = ""


class EventAnswer(event.EventAnswer):
    body: Any = ""


class Event(event.Event):
    request: EventRequest
    answer: EventAnswer | None = None


def install(app: FastAPI) -> None:
    generate = app.openapi
    app.openapi = cache(lambda: _completed(generate()))  # type: ignore[method-assign]


def _completed(document: dict[str, Any]) -> dict[str, Any]:
    components = document["components"]
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schemas = components["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    schemas.update(Problem=_PROBLEM, FlagError=_FLAG_ERROR)
    for path, operations in document["paths"].items():
        for operation in operations.values():
            _add_token_and_errors(path, operation)
    _add_events(document["paths"]["/api/v1/events"]["post"], schemas)
    return document


def _add_token_and_errors(path: str, operation: dict[str, Any]) -> None:
    operation["responses"].pop("422", None)
    errors = _UNAVAILABLE
    if path not in OPEN:
        errors = _REFUSALS | errors
        in_the_body: list[object] = [{}] if path.startswith(FLAGGER) else []
        operation["security"] = [{"token": []}, *in_the_body]
    content = _content({"$ref": f"{_SCHEMAS}Problem"}, PROBLEM_TYPE)
    if path.startswith(ofrep.router.prefix):
        content |= _content({"$ref": f"{_SCHEMAS}FlagError"})
    for status, meaning in errors.items():
        operation["responses"].setdefault(status, {"description": meaning})
    for status, response in operation["responses"].items():
        if status[0] in "45":
            response.setdefault("content", content)


def _add_events(operation: dict[str, Any], schemas: dict[str, Any]) -> None:
    """msgspec reads these, for speed, so FastAPI knows nothing of them."""
    (body,), parts = msgspec.json.schema_components(
        [Event | list[Event]], ref_template=_SCHEMAS + "{name}"
    )
    schemas.update(parts)
    operation["requestBody"] = {"required": True, "content": _content(body)}


def _content(schema: dict[str, Any], media_type: str = "application/json") -> dict[str, Any]:
    return {media_type: {"schema": schema}}
