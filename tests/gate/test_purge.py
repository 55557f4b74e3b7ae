"""Deleting a user from datasets that were imported."""

import pytest
from lastgood.datasets.library import Library

from ..support.desk import golden
from ..support.system import TOKEN


@pytest.mark.parametrize("elsewhere", ["lastgood.ops.disagreements", "lastgood.gate.purge"])
async def test_rows_that_name_the_user_outright_are_forgotten(
    desk, idle_system, monkeypatch, elsewhere
):
    """The console and the command share a data folder here, so each in turn is kept out of it."""
    await idle_system.start("console")
    await idle_system.service()
    monkeypatch.setenv("LASTGOOD_URL", idle_system.urls["console"])
    monkeypatch.setenv("LASTGOOD_TOKEN", TOKEN)
    monkeypatch.setattr(f"{elsewhere}.purge", lambda _: 0)
    units = "ann", "anna"
    desk.rows([row | {"provenance": {"unit": units[n]}} for n, row in enumerate(golden(2))])
    await desk.lastgood("dataset", "import", "golden.jsonl")

    forgotten = await desk.lastgood("disagreements", "guard", "--forget=ann")

    assert "1 dataset row" in forgotten.out
    kept = Library(desk.folder / ".lastgood/datasets").open("golden")[0]
    assert [row.provenance.unit for row in kept.rows] == ["anna"]
