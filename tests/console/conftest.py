import pytest
from lastgood.ops import tokens

from ..support.system import TOKEN


@pytest.fixture
async def call(system):
    """Asks a real console. The response has been read."""
    await system.start("console")

    async def call(method, path, token=TOKEN, headers=None, via="console", **options):
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        url = system.urls[via] + path
        async with system.http.request(method, url, headers=headers, **options) as response:
            await response.read()
        return response

    return call


@pytest.fixture
def grant(system):
    async def grant(role, name=None):
        return (await tokens.create(system.ops, name or role, role)).secret

    return grant
