"""The site: which requests are for pages, the headers on each, and what a failure looks like."""

from pathlib import Path
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from redis.exceptions import RedisError
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...core.errors import LastgoodError, Unauthorized
from ...core.protocols.encoding import MAX_REQUEST
from ...ops.context import Context
from ..errors import faults_in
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

    @site.exception_handler(Unauthorized)
    async def stranger(request: Request, _: Unauthorized) -> Response:
        wanted = (
            f"{quote(request.url.path)}?{request.url.query}" if request.method == "GET" else "/"
        )
        return RedirectResponse(f"/sign-in?next={quote(wanted.rstrip('?'))}", 303)

    @site.exception_handler(LastgoodError)
    async def ours(request: Request, error: LastgoodError) -> Response:
        return failure(request, error.status, str(error))

    @site.exception_handler(RedisError)
    async def redis(request: Request, _: RedisError) -> Response:
        return failure(
            request,
            503,
            "Redis did not answer. Gateways go on serving the stable release; mend Redis.",
        )

    @site.exception_handler(HTTPException)
    async def http(request: Request, error: HTTPException) -> Response:
        return failure(request, error.status_code, error.detail)

    @site.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return failure(request, 422, faults_in(error))

    return site
