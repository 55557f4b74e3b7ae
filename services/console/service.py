"""The console service."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from ..canary.assessor import Assessor
from ..core.background import background
from ..core.bus import Bus
from ..core.bus.consumer import consume
from ..core.bus.seal import Seal
from ..core.bus.streams import StreamBus
from ..core.store import Store
from ..gateway.edge import edge
from ..ingest.intake import Intake
from ..ops.context import Context
from ..ops.flags import Flags
from . import (
    alarms,
    api,
    controllers,
    errors,
    gate,
    ingest,
    judges,
    metrics,
    ofrep,
    oncall,
    openapi,
    releases,
    review,
    tokens,
)
from .guard import Guard, Keyring
from .web.site import Pages, create_site


def create_app(store: Store, seal: Seal, intake: Intake, flags: Flags, token: str) -> FastAPI:
    app = FastAPI(title="lastgood", version="1", docs_url=None, redoc_url=None)
    app.state.context = Context(store, seal, Assessor(store), "api", "viewer")
    app.state.intake, app.state.flags = intake, flags
    app.add_middleware(ingest.Mirrored, intake=intake)
    keyring = Keyring(token, store.tokens)
    app.add_middleware(Guard, keyring=keyring)
    app.add_middleware(Pages, site=create_site(app.state.context, keyring))
    app.include_router(ingest.router)
    for routes in (api, oncall, gate, judges, releases, review, alarms, ofrep, controllers, tokens):
        app.include_router(routes.router)
    errors.install(app, lambda _, status, why: errors.problem(status, why))
    openapi.install(app)

    scraper = metrics.Scraper(app.state.context)

    @app.get("/healthz")
    async def alive() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz")
    async def ready() -> dict[str, str]:
        await store.services.now()
        return {"status": "ok"}

    @app.get("/metrics", response_class=PlainTextResponse)
    async def scrape() -> Response:
        return Response(await scraper.page(), media_type=CONTENT_TYPE_LATEST)

    return app


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Like every service, this one stops when its task is cancelled.


async def run(store: Store, bus: Bus, seal: Seal, listener: socket.socket, token: str) -> None:
    with listener:  # uvicorn closes it too, but a stop may come before uvicorn has it.
        async with edge(store, bus, seal) as door, background() as tasks:
            intake = Intake(store, door)

            async def published(record: bytes) -> None:
                await intake.report(record, in_the_clear=True)

            if not isinstance(bus, StreamBus):
                tasks.create_task(consume(bus, "events", published, store, seal))
            app = create_app(store, seal, intake, Flags(store, door.router), token)
            await _serve(app, listener)


async def _serve(app: FastAPI, listener: socket.socket) -> None:
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",
        access_log=False,
        lifespan="off",
        timeout_keep_alive=75,
        ws="none",
        timeout_graceful_shutdown=5,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        await serving
