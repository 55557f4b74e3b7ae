"""Turns a request away before its body is read, unless it has the token and a sane size."""

import secrets

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from .errors import problem

MAX_BODY = 32 << 20
_OPEN = ("/healthz", "/metrics")


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._refusal(scope) or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> ASGIApp | None:
        if scope["path"] in _OPEN:
            return None
        headers = Headers(scope=scope)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(token.encode(), self._token):
            return problem(401, "the token is missing or wrong; set LASTGOOD_TOKEN")
        if "transfer-encoding" in headers:
            return problem(411, "send the body with a Content-Length")
        if int(headers.get("content-length", 0)) > MAX_BODY:
            return problem(413, f"the body is over the limit of {MAX_BODY >> 20} MiB")
        return None
