"""The console service."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST

from ..canary.assessor import Assessor
from ..core.store import Store
from ..ops import report
from ..ops.context import Context
from . import api, errors, metrics
from .guard import Guard


def create_app(store: Store, token: str) -> FastAPI:
    app = FastAPI(title="lastgood", version="1", docs_url=None, redoc_url=None)
    app.state.store, app.state.assessor = store, Assessor(store)
    app.add_middleware(Guard, token=token)
    app.include_router(api.router)
    errors.install(app)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        await store.services.now()
        return {"status": "ok"}

    @app.get("/metrics")
    async def scrape() -> Response:
        statuses = await report.statuses(Context(store, app.state.assessor, "metrics"))
        page = metrics.render(statuses, await store.rejects.counts())
        return Response(page, media_type=CONTENT_TYPE_LATEST)

    return app


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Like every service, this one stops when its task is cancelled.


async def run(store: Store, token: str, listener: socket.socket) -> None:
    config = uvicorn.Config(
        create_app(store, token),
        log_config=None,
        log_level="warning",
        lifespan="off",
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
