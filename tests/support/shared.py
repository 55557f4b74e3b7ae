"""Public data that lies beside the checkout, and is not part of the project."""

import csv
from pathlib import Path

import pytest

_DATA = Path(__file__).parents[3] / "shared" / "data"


def path(name):
    if not (_DATA / name).exists():
        pytest.skip(f"../shared/data/{name} is not here")
    return _DATA / name


def rows(name):
    with path(name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
