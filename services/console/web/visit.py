"""Who is looking at a page. Every page but the sign-in takes a `Visitor`."""

import hashlib
import secrets
from collections.abc import Awaitable
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, Protocol

import msgspec
from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse

from ...core.errors import BadInput, Forbidden, LastgoodError, Unauthorized
from ...core.model.access import RIGHTS, Right
from ...core.store.sessions import Sessions
from ...ops.context import Context
from ..guard import Keyring

COOKIE = "lastgood_session"
_LIVE_HEADER = "X-Lastgood-Live"

Tone = Literal["good", "warn", "bad"]


class Told(Protocol):
    @property
    def message(self) -> str: ...


class Credentials(msgspec.Struct):
    secret: str
    name: str | None


class Note(msgspec.Struct):
    tone: Tone
    text: str


@dataclass(frozen=True)
class Visit:
    request: Request
    context: Context
    session: str = field(repr=False)
    credentials: Credentials = field(repr=False)

    @property
    def csrf(self) -> str:
        return hashlib.sha256(f"csrf {self.session}".encode()).hexdigest()

    @property
    def sessions(self) -> Sessions:
        return Sessions(self.context.store.redis)

    @property
    def is_refresh(self) -> bool:
        """Whether a page is keeping its live parts current, rather than a person opening it."""
        return _LIVE_HEADER in self.request.headers

    def may(self, right: Right) -> bool:
        """Only for hiding a control. The operation checks for itself."""
        return right in RIGHTS[self.context.role]

    async def go(self, path: str, text: str, tone: Tone = "good") -> Response:
        """On to a page, which will show the text."""
        note = self.context.seal.seal(msgspec.json.encode(Note(tone, text)))
        await self.sessions.leave_note(self.session, note)
        return RedirectResponse(path, 303)

    async def attempt(
        self, path: str, operation: Awaitable[Told], then: str | None = None
    ) -> Response:
        """On to a page, which will show what the operation said, or why it was refused.

        `then` is another page, for when it succeeds.
        """
        try:
            return await self.go(then or path, (await operation).message)
        except LastgoodError as error:
            return await self.go(path, str(error), "bad")

    async def note(self) -> Note | None:
        sealed = await self.sessions.take_note(self.session)
        return msgspec.json.decode(self.context.seal.open(sealed), type=Note) if sealed else None


async def context_for(request: Request, credentials: Credentials) -> Context:
    keyring: Keyring = request.app.state.keyring
    identity = await keyring.identify(credentials.secret, "ask an admin for another")
    anyone: Context = request.app.state.context
    claimed = credentials.name or identity.name or "web console"
    context = replace(anyone, actor=identity.actor(claimed), role=identity.role)
    context.require("read")
    return context


def check_origin(request: Request) -> None:
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise Forbidden("that form was sent from another site, so nothing was done")


async def _visit(request: Request) -> Visit:
    """The token is looked up each time, so revoking it signs its holder out."""
    anyone: Context = request.app.state.context
    session = request.cookies.get(COOKIE, "")
    try:
        sealed = await Sessions(anyone.store.redis).find(session)
        credentials = msgspec.json.decode(anyone.seal.open(sealed or b""), type=Credentials)
    except BadInput:
        raise Unauthorized("sign in") from None
    visit = request.state.visit = Visit(
        request, await context_for(request, credentials), session, credentials
    )
    if request.method == "POST":
        check_origin(request)
        offered = str((await request.form()).get("csrf", ""))
        if not secrets.compare_digest(offered.encode(), visit.csrf.encode()):
            raise Forbidden("that form is out of date, so nothing was done; reload the page")
        if request.url.path != "/sign-out":
            visit.context.require("operate")  # Before the form is read, which would tell things.
    return visit


Visitor = Annotated[Visit, Depends(_visit)]
