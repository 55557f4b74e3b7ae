"""The console's doors for traffic: posted events, and a proxy's mirrored requests."""

from fastapi import APIRouter, Request, Response
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from ..core.errors import LastgoodError
from ..core.model.access import require
from ..core.protocols.encoding import request_body
from ..core.upstream.shadow_call import SHADOW_HEADER
from ..ingest.intake import Intake, Receipt
from .api import needs
from .errors import problem
from .guard import MIRROR_HEADER

router = APIRouter(prefix="/api/v1")


@router.post("/events", status_code=202, dependencies=[needs("ingest")])
async def post_events(request: Request) -> Receipt:
    intake: Intake = request.app.state.intake
    return await intake.report(await _body(request))


class Mirrored:
    """Takes every request that carries the mirror header, whatever its path.

    That path is a stranger's, and the proxy has added our token, so it must never reach the API.
    """

    def __init__(self, app: ASGIApp, intake: Intake) -> None:
        self._app, self._intake = app, intake

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if MIRROR_HEADER not in Headers(scope=scope):
            await self._app(scope, receive, send)
            return
        response = Response(status_code=204)
        try:
            await self._accept(Request(scope, receive))
        except LastgoodError as error:
            response = problem(error.status, str(error))
        except ClientDisconnect:
            return
        await response(scope, receive, send)

    async def _accept(self, request: Request) -> None:
        require(request.state.identity.role, "ingest")
        body, headers = await _body(request), request.headers
        if SHADOW_HEADER in headers:  # Our own call, mirrored back by the proxy that it went to.
            return
        target = b"?".join(filter(None, (request.scope["raw_path"], request.scope["query_string"])))
        service = headers[MIRROR_HEADER]
        self._intake.mirrored(
            service, request.method, target.decode(errors="replace"), headers, body
        )


async def _body(request: Request) -> bytes:
    return request_body(await request.body(), request.headers.get("Content-Encoding"))
