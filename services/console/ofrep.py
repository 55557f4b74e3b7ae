"""OpenFeature's remote evaluation, for an app that picks its release itself."""

import hashlib
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Request, Response

from ..core.errors import LastgoodError, NotFound, Unavailable
from ..core.model.manifest import Release
from ..ops.flags import Choice, Flags
from .api import Reporter

_RELEASES_HELD = 256

router = APIRouter(prefix="/ofrep/v1")


class _Subject(msgspec.Struct, rename="camel"):
    targeting_key: str | None = None


class _Evaluation(msgspec.Struct):
    context: _Subject | None = None


_decode = msgspec.json.Decoder(_Evaluation).decode
_values: dict[str, msgspec.Raw] = {}
"""Encoded releases, by digest."""

_SUBJECT = {"type": "object", "properties": {"targetingKey": {"type": "string"}}}
_BODY = {"schema": {"type": "object", "properties": {"context": _SUBJECT}}}
_DOCUMENTED: dict[str, Any] = {
    "openapi_extra": {"requestBody": {"content": {"application/json": _BODY}}},
    "responses": {
        304: {"description": "The answer has the ETag given in If-None-Match."},
        400: {"description": "PARSE_ERROR or INVALID_CONTEXT."},
    },
}


async def _flags(request: Request) -> Flags:
    flags: Flags = request.app.state.flags
    return flags


_Flags = Annotated[Flags, Depends(_flags)]


@router.post("/evaluate/flags/{key}", **_DOCUMENTED)
async def evaluate_flag(request: Request, caller: Reporter, flags: _Flags, key: str) -> Response:
    """The release of the service `key` for the user `targetingKey`."""
    try:
        choice = await flags.choose(caller, key, await _user(request))
    except (_Unreadable, NotFound, Unavailable) as error:
        return _json({"key": key} | _failure(error), error.status)
    return _tagged(request, _success(key, choice))


@router.post("/evaluate/flags", **_DOCUMENTED)
async def evaluate_flags(request: Request, caller: Reporter, flags: _Flags) -> Response:
    """Every service's release for the user `targetingKey`."""
    try:
        choices = await flags.choose_all(caller, await _user(request))
    except (_Unreadable, Unavailable) as error:
        return _json(_failure(error), error.status)
    evaluated = [
        _success(key, one) if isinstance(one, Choice) else {"key": key} | _failure(one)
        for key, one in choices.items()
    ]
    return _tagged(request, {"flags": evaluated})


class _Unreadable(LastgoodError):
    status = 400


class _InvalidContext(_Unreadable):
    pass


async def _user(request: Request) -> str | None:
    try:
        subject = _decode(await request.body() or b"{}").context
    except msgspec.ValidationError as error:
        raise _InvalidContext(str(error)) from None
    except (ValueError, RecursionError) as error:
        raise _Unreadable(f"the body is not JSON: {error}") from None
    return subject.targeting_key if subject else None


def _failure(error: LastgoodError) -> dict[str, str]:
    codes = {
        _Unreadable: "PARSE_ERROR",
        _InvalidContext: "INVALID_CONTEXT",
        NotFound: "FLAG_NOT_FOUND",
    }
    return {"errorCode": codes.get(type(error), "GENERAL"), "errorDetails": str(error)}


def _success(key: str, choice: Choice) -> dict[str, Any]:
    if choice.digest not in _values:
        if len(_values) >= _RELEASES_HELD:
            _values.clear()
        value = _value(choice.release, choice.digest)
        _values[choice.digest] = msgspec.Raw(msgspec.json.encode(value))
    return {
        "key": key,
        "value": _values[choice.digest],
        "reason": "SPLIT" if choice.split else "STATIC",
        "variant": choice.release.name,
        "metadata": {
            "stable": choice.is_stable,
            "confirmed": choice.confirmed,
            "revision": choice.revision,
        },
    }


def _value(release: Release, digest: str) -> dict[str, Any]:
    """The whole release in one object, so that no app mixes two."""
    manifest = release.manifest
    files = {
        "system_prompt": release.system_prompt,
        "tools": release.tools,
        "response_schema": release.response_schema,
    }
    return {
        "release": release.name,
        "digest": digest,
        "upstream": manifest.upstream,
        "credential": manifest.credential,
        "request": manifest.request.model_dump() | files,
        "verdict": manifest.verdict and manifest.verdict.model_dump(exclude_unset=True),
        "artifacts": {name: release.files[path] for name, path in manifest.artifacts.items()},
        "pins": manifest.pins,
    }


def _tagged(request: Request, answer: dict[str, Any]) -> Response:
    """The answer holds the revision, so a kill changes everyone's tag, on every console alike."""
    response = _json(answer, 200)
    tag = f'"{hashlib.sha256(response.body).hexdigest()[:32]}"'
    if tag in request.headers.get("If-None-Match", ""):  # Alone, in a list, or made weak.
        response = Response(status_code=304)
    response.headers["ETag"] = tag
    return response


def _json(content: dict[str, Any], status: int) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")
