import base64

import pytest
from aiohttp import web

SIGNING_KEY = b"0123456789abcdef0123456789abcdef"


@pytest.fixture
def signing_key(monkeypatch):
    monkeypatch.setenv("LASTGOOD_SECRET_HOOK", f"whsec_{base64.b64encode(SIGNING_KEY).decode()}")
    return SIGNING_KEY


@pytest.fixture
def receiver(idle_system, signing_key):
    """Starts a server that takes alerts. Its `destination` is a webhook's entry in a policy."""

    async def start(behaviour=lambda call: web.Response(status=202)):
        server = await idle_system.upstream(behaviour)
        server.destination = {"to": "webhook", "url": f"{server.url}/hook/", "credential": "HOOK"}
        server.types = lambda: [call.json["type"] for call in server.calls]
        return server

    return start
