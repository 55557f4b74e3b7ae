"""Turns a request away unless it has the token, and stops reading one that is too large."""

import secrets

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..core.protocols.encoding import MAX_REQUEST, too_large
from .errors import problem
from .ingest import MIRROR_HEADER

_OPEN = ("/healthz", "/metrics")


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def limited() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > MAX_REQUEST:
                raise too_large()
            return message

        await (self._refusal(scope) or self._app)(scope, limited, send)

    def _refusal(self, scope: Scope) -> ASGIApp | None:
        headers = Headers(scope=scope)
        if scope["path"] in _OPEN and MIRROR_HEADER not in headers:
            return None
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(token.encode(), self._token):
            return problem(401, "the token is missing or wrong; set LASTGOOD_TOKEN")
        if int(headers.get("content-length", 0)) > MAX_REQUEST:
            return problem(413, str(too_large()))
        return None
