"""The site: which requests are for pages, the headers on each, and what a failure looks like."""

from pathlib import Path
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from redis.exceptions import RedisError
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...core.errors import Unauthorized
from ...core.protocols.encoding import MAX_REQUEST
from ...ops.context import Context
from .. import errors
from ..guard import MIRROR_HEADER, Keyring, size_limited
from . import datasets, jobs, releases, review, rollouts, runs, signin
from .render import failure

_SECTIONS = ("", "services", "datasets", "jobs", "sign-in", "sign-out", "static")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Pages:
    """A cookie opens only pages, and a bearer token only the API."""

    def __init__(self, app: ASGIApp, site: ASGIApp) -> None:
        self._app, self._site = app, site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        section = scope["path"].lstrip("/").partition("/")[0]
        if section not in _SECTIONS or MIRROR_HEADER in Headers(scope=scope):
            await self._app(scope, receive, send)
            return

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        limit = 4 << 10 if section == "sign-in" else MAX_REQUEST
        await self._site(scope, size_limited(receive, limit), with_headers)


def create_site(context: Context, keyring: Keyring) -> FastAPI:
    site = FastAPI(openapi_url=None)
    site.state.context, site.state.keyring = context, keyring
    site.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for pages in (signin, rollouts, review, releases, runs, datasets, jobs):
        site.include_router(pages.router)
    errors.install(site, failure)

    @site.exception_handler(Unauthorized)
    async def stranger(request: Request, _: Unauthorized) -> Response:
        wanted = (
            f"{quote(request.url.path)}?{request.url.query}" if request.method == "GET" else "/"
        )
        return RedirectResponse(f"/sign-in?next={quote(wanted.rstrip('?'))}", 303)

    @site.exception_handler(RedisError)
    async def redis(request: Request, _: RedisError) -> Response:
        why = "Redis did not answer. Gateways go on serving the stable release; mend Redis."
        return failure(request, 503, why)

    return site
