import socket

import pytest

from ..support.system import TOKEN


@pytest.fixture
async def run(idle_system, desk, monkeypatch):
    """The command, with a console and a gateway to talk to."""
    await idle_system.start("console", "gateway")
    monkeypatch.setenv("LASTGOOD_URL", idle_system.urls["console"])
    monkeypatch.setenv("LASTGOOD_TOKEN", TOKEN)
    return desk.lastgood


@pytest.fixture
def dead_console():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"
