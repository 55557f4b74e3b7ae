"""The request path: pick a release, relay the request, and leave a copy for shadow."""

import re
import time

import aiohttp
from aiohttp import hdrs, web
from multidict import CIMultiDict

from ..core.errors import BadInput, LastgoodError, NotFound, Unavailable
from ..core.model.events import Exchange
from ..core.model.manifest import Release
from ..core.protocols import json_body
from ..core.protocols.apis import PLAIN, api_for
from ..core.protocols.assembly import for_live
from ..core.protocols.base import Api
from ..core.protocols.encoding import MAX_REQUEST, request_body, too_large
from ..core.routing.table import Table, decoded_path
from ..core.telemetry import metrics as telemetry
from ..core.telemetry import tracing
from ..core.upstream import credentials
from ..core.upstream.client import Session
from . import metrics
from .edge import Edge
from .problems import problem
from .relay import Relay, Room, end_to_end

_OWN_PAGES = frozenset(f"/_lastgood/{name}" for name in ("healthz", "readyz", "metrics"))
_PATIENT = aiohttp.ClientTimeout(connect=10)
"""The stable release may take as long as its client will wait."""
_FIRST_SEGMENT = re.compile(r"/([^/?]*)/?(.*)", re.S)


class Proxy:
    def __init__(self, edge: Edge, session: Session, only: str | None) -> None:
        self._router, self._mirror = edge
        self._session, self._only, self._room = session, only, Room()

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.raw_path in _OWN_PAGES:
            return await self._own_page(request.raw_path.rpartition("/")[2])
        try:
            service, target = self._locate(request.raw_path)
            if was_admitted := bool(self._router.tables[service].policy.credentials):
                credentials.admit(service, request.headers)
            path, body = decoded_path(target), await _read_body(request)
            # Read only now, so that a kill during a slow upload still applies to it.
            table = self._router.tables[service]
            if table.policy.credentials and not was_admitted:
                credentials.admit(service, request.headers)
            if table.judges(request.method, path):
                api = api_for(table.policy, path)
                return await self._serve_route(request, table, api, target, body)
            if table.policy.credentials or table.stable.manifest.credential:
                raise NotFound(
                    f"{service} holds a credential, so it serves only its policy's routes"
                )
            relay = Relay(request, PLAIN, table.stable.name)
            url, headers = table.stable.manifest.upstream + target, end_to_end(request.headers)
            return await self._relay(service, relay, url, headers, body, _PATIENT)
        except LastgoodError as error:
            return problem(400 if type(error) is BadInput else error.status, str(error))

    async def _own_page(self, name: str) -> web.Response:
        if name == "metrics":
            return await telemetry.response()
        services = sorted(self._router.tables)
        # With routing it is ready whatever has become of Redis.
        if name == "readyz" and not (services or self._router.has_lease(None, time.monotonic())):
            return problem(503, "this gateway has no routing yet, and Redis cannot be reached")
        return web.json_response({"services": services})

    def _locate(self, raw_path: str) -> tuple[str, str]:
        """The service, and the target to send upstream."""
        if not (match := _FIRST_SEGMENT.match(raw_path)):
            raise BadInput("the request's target must be a path")
        service, target = (self._only, raw_path) if self._only else (match[1], f"/{match[2]}")
        if service not in self._router.tables:
            raise NotFound(
                f"no service {service[:100]!a} has a stable release here; requests go to "
                "/SERVICE/... once `lastgood adopt` has named one"
            )
        return service, target

    async def _serve_route(
        self, request: web.BaseRequest, table: Table, api: Api, target: str, sent: bytes
    ) -> web.StreamResponse:
        began = time.monotonic()
        self._router.traffic.add(table.service)
        body = request_body(sent, request.headers.get(hdrs.CONTENT_ENCODING))
        json_body.check_depth(body)
        rollout = table.rollout if self._router.is_confirmed(table.service, began) else None
        unit = table.unit(api, request.headers, body) if rollout else None
        release = table.choose(unit) if rollout else table.stable
        try:
            headers, sent = _outgoing(request, table, api, release, sent, body)
        except (Unavailable, BadInput):
            # The candidate cannot take this request. The user is served, and shadow counts why.
            release = table.stable
            headers, sent = _outgoing(request, table, api, release, sent, body)
        relay, url = Relay(request, api, release.name), release.manifest.upstream + target
        if not (rollout and table.samples()):
            return await self._relay(table.service, relay, url, headers, sent, _PATIENT)

        by_candidate, timeout = release is table.candidate, _PATIENT
        pseudonym = self._mirror.pseudonym(unit)
        if by_candidate:
            self._mirror.expose(rollout.id, pseudonym)
            timeout = aiohttp.ClientTimeout(
                connect=table.policy.timeout, sock_read=table.policy.timeout
            )
        if table.policy.outcomes:
            relay.request_id = self._mirror.request_id(table, by_candidate, pseudonym)
        if api is not PLAIN:
            # A compressed stream hides its first token and its last event.
            headers[hdrs.ACCEPT_ENCODING] = "identity"
        elif accepted := headers.get(hdrs.ACCEPT_ENCODING):
            # Of what the client accepts, offer only what shadow can read.
            headers[hdrs.ACCEPT_ENCODING] = "gzip" if _accepts_gzip(accepted) else "identity"
        tick, relay.room = self._router.tick(began), self._room
        self._mirror.expect(rollout.id, tick, rollout.step)
        try:
            return await self._relay(table.service, relay, url, headers, sent, timeout)
        finally:
            copy = table.anonymiser.request(request.method, target, request.headers, body)
            step, ended = rollout.step, self._router.redis_time(time.monotonic())
            exchange = Exchange(
                tick, step, by_candidate, copy, relay.answer, pseudonym, ended, trace=relay.trace
            )
            if relay.answer:
                self._mirror.send(table, exchange)
            else:
                self._mirror.skip(
                    rollout.id, exchange, relay.why_no_answer, table.slicer.slices(copy)
                )

    async def _relay(
        self,
        service: str,
        relay: Relay,
        url: str,
        headers: CIMultiDict[str],
        body: bytes,
        timeout: aiohttp.ClientTimeout,
    ) -> web.StreamResponse:
        began, status = time.monotonic(), 499
        try:
            if tracer := tracing.tracer:
                parent, name = headers.get(tracing.HEADER, ""), relay.release
                with tracer.span("serve", "SERVER", parent, service=service, release=name) as span:
                    headers[tracing.HEADER], relay.trace = span.traceparent, span.link
                    response = await relay.run(self._session, url, headers, body, timeout)
                    span.answered(response.status)
            else:
                response = await relay.run(self._session, url, headers, body, timeout)
            status = response.status
            return response
        finally:
            metrics.requests(service, relay.release, status).observe(time.monotonic() - began)


def _outgoing(
    request: web.BaseRequest, table: Table, api: Api, release: Release, sent: bytes, body: bytes
) -> tuple[CIMultiDict[str], bytes]:
    """The headers and body for this release. `body` is `sent`, decompressed."""
    headers = end_to_end(request.headers)
    if table.policy.credentials or release.manifest.credential:
        for name in credentials.CALLER_HEADERS:
            headers.popall(name, None)
        headers.update(
            credentials.authorization(api, table.policy, release, release.manifest.upstream)
        )
    if (assembled := for_live(api, release, body)) is body:
        return headers, sent
    headers.popall(hdrs.CONTENT_ENCODING, None)
    headers.popall(hdrs.CONTENT_LENGTH, None)
    return headers, assembled


async def _read_body(request: web.BaseRequest) -> bytes:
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
