import socket

import pytest


@pytest.fixture
def deaf_url():
    """It refuses connections. A stopped server's port could be taken by another test's."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
