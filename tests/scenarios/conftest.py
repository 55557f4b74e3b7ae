"""Every scenario runs on both transports."""

import pytest


@pytest.fixture(params=["streams", "kafka"])
def transport(request):
    return request.param
