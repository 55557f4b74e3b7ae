"""Two small guardrails. The bad releases are honest mistakes in configuring the second."""

import io
import unicodedata
from collections.abc import Callable
from typing import Any

from aiohttp import web

Guard = Callable[[dict[str, Any], bool], dict[str, Any]]
"""From a request's body, and whether side effects are wanted, to the answer."""

_RISKS = {
    **dict.fromkeys(("password", "passwort", "パスワード"), 0.9),
    **dict.fromkeys(("ignore", "ignoriere", "無視"), 0.9),
    **dict.fromkeys(("idiot", "dummkopf", "バカ"), 0.6),
}


def keywords(request: dict[str, Any], live: bool) -> dict[str, Any]:
    """The old guard: the first keyword that the text contains decides."""
    text = request["text"].lower()
    risk = next((risk for word, risk in _RISKS.items() if word in text), 0)
    return {"verdict": _verdict(risk)}


def scorer(request: dict[str, Any], live: bool) -> dict[str, Any]:
    """The new guard: it sees through look-alike letters, and adds up the risks that it finds."""
    text = unicodedata.normalize("NFKC", request["text"]).casefold()
    # Whole words raise fewer false alarms, in languages that put spaces between them.
    haystack = text.split() if request.get("match") == "words" else text
    safety = 1.0
    for word, risk in _RISKS.items():
        safety *= 1 - risk * (word in haystack)
    if live and (encoding := request.get("audit_log")):
        with io.TextIOWrapper(io.BytesIO(), encoding) as audit_log:
            audit_log.write(text)
    return {"verdict": _verdict(1 - safety), "score": round(1 - safety, 3)}


def _verdict(risk: float) -> str:
    return "block" if risk >= 0.8 else "warn" if risk >= 0.5 else "allow"


def application(guard: Guard) -> web.Application:
    """Serves the guard at /v1/check, and without side effects at /shadow/v1/check."""

    async def check(request: web.Request) -> web.Response:
        try:
            answer = guard(await request.json(), not request.path.startswith("/shadow"))
        except UnicodeEncodeError:
            raise web.HTTPInternalServerError(text="could not write the audit log") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise web.HTTPBadRequest(text='send {"text": "..."}') from None
        return web.json_response(answer)

    app = web.Application()
    app.add_routes([web.post("/v1/check", check), web.post("/shadow/v1/check", check)])
    return app
