from functools import partial

import pytest
from lastgood.ops import tokens

from ..support.console import request


@pytest.fixture
def system(idle_system):
    """Each test starts the services that it needs."""
    return idle_system


@pytest.fixture
async def call(system):
    """Asks a real console."""
    await system.start("console")
    return partial(request, system)


@pytest.fixture
def grant(system):
    async def grant(role, name=None):
        return (await tokens.create(system.ops, name or role, role)).secret

    return grant
