import os

import pytest

BARELY_NICE = "import os; nice = os.nice; os.nice = lambda _: nice(1)"


@pytest.fixture(autouse=True)
def jobs_get_their_turn(monkeypatch, tmp_path_factory):
    """A job gives way to every other process, so the tests that run beside it would starve it."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "sitecustomize.py").write_text(BARELY_NICE)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


@pytest.fixture
async def console(system, monkeypatch, tmp_path):
    """Its address. Its data folder is the test's."""
    monkeypatch.chdir(tmp_path)
    await system.start("console")
    return system.urls["console"]
