"""Every scenario runs on both transports."""

import pytest
from lastgood.shadow import lane


@pytest.fixture(params=["streams", "kafka"])
def transport(request):
    return request.param


@pytest.fixture(autouse=True)
def nothing_is_shed(monkeypatch):
    """However long a consumer takes to join its group, or a test keeps calls waiting."""
    monkeypatch.setattr(lane, "MAX_LAG", 3_600)
