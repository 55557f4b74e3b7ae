"""Signing in with a token, and out."""

import re

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from ...core.errors import BadInput, Refused
from ...core.store.sessions import LIFETIME, Sessions
from .forms import Text
from .render import render
from .visit import COOKIE, Credentials, Visitor, check_origin, context_for

router = APIRouter()


@router.get("/sign-in")
async def form(next: str = "/") -> Response:
    return render("signin.html", next=next, error=None)


@router.post("/sign-in")
async def sign_in(
    request: Request, token: Text = "", name: Text = "", next: Text = "/"
) -> Response:
    check_origin(request)
    credentials = Credentials(token.strip(), name.strip() or None)
    try:
        context = await context_for(request, credentials)
    except (Refused, BadInput) as error:
        return render("signin.html", error.status, next=next, error=str(error))
    session = await Sessions(context.store.redis).begin(
        context.seal.seal(msgspec.json.encode(credentials))
    )
    response = RedirectResponse(next if re.fullmatch(r"/(\w[!-~]*)?", next) else "/", 303)
    secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    # Lax, so that an alert's link opens its page.
    response.set_cookie(COOKIE, session, LIFETIME, secure=secure, httponly=True, samesite="lax")
    return response


@router.post("/sign-out")
async def sign_out(visit: Visitor) -> Response:
    await visit.sessions.end(visit.session)
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(COOKIE)
    return response
