"""Public data that lies beside the checkout, and is not part of the project."""

import csv
from pathlib import Path

import pytest

_DATA = Path(__file__).parents[3] / "shared" / "data"


def rows(name):
    if not (_DATA / name).exists():
        pytest.skip(f"../shared/data/{name} is not here")
    with (_DATA / name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
