import pytest


@pytest.fixture
async def console(system, monkeypatch, tmp_path):
    """Its address. Its data folder is the test's."""
    monkeypatch.chdir(tmp_path)
    await system.start("console")
    return system.urls["console"]
