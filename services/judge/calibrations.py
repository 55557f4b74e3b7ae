"""Calibrations on disk, for a gate that has no server."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from ..core import signing
from ..core.errors import BadInput, Refused
from ..core.files.loader import read_named
from ..core.files.writer import write_whole
from ..core.model.judges import Calibration
from ..core.model.manifest import as_written

FOLDER = "calibrations"
"""In the data folder."""


class Calibrations:
    """The latest of each judge, under the data folder, which only its owner can write."""

    def __init__(self, data_folder: Path) -> None:
        self._folder = data_folder / FOLDER

    def on(self, service: str, judge: str) -> Calibration | None:
        path = self._path(service, judge)
        return read(path) if path.exists() else None

    def keep(self, calibration: Calibration) -> Path:
        path = self._path(calibration.service, calibration.judge)
        path.parent.mkdir(parents=True, exist_ok=True)
        write(calibration, path)
        return path

    def _path(self, service: str, judge: str) -> Path:
        return self._folder / service / f"{judge}.json"


def write(calibration: Calibration, path: Path) -> None:
    write_whole(path, f"{as_written(calibration)}\n".encode())


def load(path: Path, keys: Sequence[str]) -> Calibration:
    """From a file that came from elsewhere, so it must bear a signature by one of the keys."""
    if not signing.is_genuine(calibration := read(path), keys):
        raise Refused(f"{path} {signing.NOT_GENUINE}")
    return calibration


def read(path: Path) -> Calibration:
    try:
        return Calibration.model_validate_json(read_named(path).decode("utf-8-sig"))
    except (ValidationError, UnicodeDecodeError):
        raise BadInput(
            f"{path} is not a calibration that `lastgood judge calibrate` wrote"
        ) from None
