"""Turns a request away unless it has a valid token, and stops reading one that is too large."""

import secrets

import msgspec
from redis.exceptions import RedisError
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..core.errors import LastgoodError, Unauthorized
from ..core.model.access import Identity
from ..core.protocols.encoding import MAX_REQUEST, too_large
from ..core.store.tokens import Tokens
from .errors import problem

MIRROR_HEADER = "X-Lastgood-Mirror"
OPEN = ("/healthz", "/readyz", "/metrics")
FLAGGER = "/api/v1/flagger/"
"""Flagger cannot set a header, so under this path the token may be in the body."""
_MAX_HOOK = 64 << 10
"""Bytes of such a body, which has to be read before its sender is known."""


class _Metadata(msgspec.Struct):
    token: str


class _Hook(msgspec.Struct):
    metadata: _Metadata


class Keyring:
    def __init__(self, built_in: str, tokens: Tokens) -> None:
        self._built_in, self._tokens = built_in.encode(), tokens

    async def identify(self, secret: str, advice: str) -> Identity:
        if secret := secret.strip():
            if secrets.compare_digest(secret.encode(), self._built_in):
                return Identity(None, "admin")
            if token := await self._tokens.valid(secret):
                return Identity(token.name, token.role)
        raise Unauthorized(f"the token is missing, wrong or revoked; {advice}")


class Guard:
    """Leaves the caller's `Identity` in `request.state.identity`."""

    def __init__(self, app: ASGIApp, keyring: Keyring) -> None:
        self._app, self._identify = app, keyring.identify

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, answer = Request(scope, size_limited(receive, MAX_REQUEST)), self._app
        try:
            receive = await self._admit(request)
        except LastgoodError as error:
            answer = problem(error.status, str(error))
        except RedisError:
            answer = problem(503, "Redis cannot be reached, so the token could not be checked")
        except ClientDisconnect:
            return
        await answer(scope, receive, send)

    async def _admit(self, request: Request) -> Receive:
        """Returns where the rest of the app reads the body from."""
        headers, receive = request.headers, request.receive
        # The path of a mirrored request is a stranger's, and earns it nothing.
        path = "" if MIRROR_HEADER in headers else request.scope["path"]
        if path in OPEN:
            return receive
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            request.state.identity = await self._identify(secret, "set LASTGOOD_TOKEN")
        elif path.startswith(FLAGGER):
            secret, receive = await _token_in_body(request)
            request.state.identity = await self._identify(secret, "set the hook's metadata.token")
        else:
            raise Unauthorized("the token is missing; send `Authorization: Bearer TOKEN`")
        if int(headers.get("content-length", 0)) > MAX_REQUEST:
            raise too_large()
        return receive


def size_limited(receive: Receive, limit: int) -> Receive:
    size = 0

    async def limited() -> Message:
        nonlocal size
        message = await receive()
        if (size := size + len(message.get("body", b""))) > limit:
            raise too_large()
        return message

    return limited


async def _token_in_body(request: Request) -> tuple[str, Receive]:
    """The token or nothing, and a way to read the body again."""
    try:
        body = await Request(request.scope, size_limited(request.receive, _MAX_HOOK)).body()
        secret = msgspec.json.decode(body, type=_Hook).metadata.token
    except (LastgoodError, ValueError, RecursionError):
        return "", request.receive
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return unread.pop() if unread else await request.receive()

    return secret, again
