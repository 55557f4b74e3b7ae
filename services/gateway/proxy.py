"""The request path: pick a release, relay the request, and leave a copy for shadow."""

import re
import time

import aiohttp
from aiohttp import hdrs, web

from ..core.errors import BadInput, LastgoodError, NotFound
from ..core.model.events import Exchange
from ..core.protocols.assembly import assemble
from ..core.protocols.encoding import MAX_ANSWER, MAX_REQUEST, request_body, too_large
from ..core.routing.table import Table, decoded_path
from .mirror import Mirror
from .problems import problem
from .relay import Relay, end_to_end
from .router import Router

HEALTH_PATH = "/_lastgood/healthz"

_PATIENT = aiohttp.ClientTimeout(connect=10)
"""The stable release may take as long as its client will wait."""
_FIRST_SEGMENT = re.compile(r"/([^/?]*)/?(.*)", re.S)


class Proxy:
    def __init__(
        self, router: Router, mirror: Mirror, session: aiohttp.ClientSession, only: str | None
    ) -> None:
        self._router, self._mirror, self._session, self._only = router, mirror, session, only

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.raw_path == HEALTH_PATH:
            return web.json_response({"services": sorted(self._router.tables)})
        try:
            service, target, path = self._locate(request.raw_path)
            body = await read_body(request)
            # Read only now, so that a kill during a slow upload still applies to it.
            table = self._router.tables[service]
            if table.judges(request.method, path):
                return await self._serve_route(request, table, target, body)
            headers = end_to_end(request.headers)
            url = table.stable.manifest.upstream + target
            relay = Relay(request, table.stable.name, keep=0)
            return await relay.run(self._session, url, headers, body, _PATIENT)
        except LastgoodError as error:
            return problem(400 if type(error) is BadInput else error.status, str(error))

    def _locate(self, raw_path: str) -> tuple[str, str, str]:
        """The service, the target to send upstream, and that target's decoded path."""
        if not (match := _FIRST_SEGMENT.match(raw_path)):
            raise BadInput("the request's target must be a path")
        service, target = (self._only, raw_path) if self._only else (match[1], f"/{match[2]}")
        if service not in self._router.tables:
            raise NotFound(
                f"no service {service[:100]!a} has a stable release here; requests go to "
                "/SERVICE/... once `lastgood adopt` has named one"
            )
        return service, target, decoded_path(target)

    async def _serve_route(
        self, request: web.BaseRequest, table: Table, target: str, sent: bytes
    ) -> web.StreamResponse:
        began = time.monotonic()
        headers = end_to_end(request.headers)
        body = request_body(sent, headers.get(hdrs.CONTENT_ENCODING))

        rollout = table.rollout if self._router.is_confirmed(table.service, began) else None
        release, unit = table.choose(request.headers, body) if rollout else (table.stable, None)
        if (assembled := assemble(release, body)) is not body:
            sent = assembled
            headers.popall(hdrs.CONTENT_ENCODING, None)
            headers.popall(hdrs.CONTENT_LENGTH, None)
        url = release.manifest.upstream + target
        if not (rollout and table.samples()):
            return await Relay(request, release.name, 0).run(
                self._session, url, headers, sent, _PATIENT
            )

        by_candidate, timeout = release is table.candidate, _PATIENT
        if by_candidate:
            self._mirror.expose(rollout.id, unit)
            timeout = aiohttp.ClientTimeout(
                connect=table.policy.timeout, sock_read=table.policy.timeout
            )
        if accepted := headers.get(hdrs.ACCEPT_ENCODING):
            # Of what the client accepts, offer only what shadow can read.
            headers[hdrs.ACCEPT_ENCODING] = "gzip" if _accepts_gzip(accepted) else "identity"
        tick = self._router.tick(began)
        self._mirror.expect(rollout.id, tick, rollout.step)
        relay = Relay(request, release.name, keep=MAX_ANSWER)
        try:
            return await relay.run(self._session, url, headers, sent, timeout)
        finally:
            if relay.answer is None:
                self._mirror.skip(rollout.id, tick, rollout.step, by_candidate, "client_left")
            else:
                copy = table.anonymiser.request(request.method, target, request.headers, body)
                exchange = Exchange(tick, rollout.step, by_candidate, copy, relay.answer)
                self._mirror.send(table.service, rollout.id, exchange)


async def read_body(request: web.BaseRequest) -> bytes:
    if (request.content_length or 0) > MAX_REQUEST:
        raise too_large()
    if hdrs.EXPECT in request.headers and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    chunks, size = [], 0
    while chunk := await request.content.readany():
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_REQUEST:
            raise too_large()
    return b"".join(chunks)


def _accepts_gzip(accepted: str) -> bool:
    return re.search(r"gzip(?! *; *q=0(\.0*)? *(,|$))", accepted, re.I) is not None
