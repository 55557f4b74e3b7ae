"""Writes files so that a reader finds the old one or the new one, and never a part."""

import io
import json
import os
import tempfile
from pathlib import Path

from ruamel.yaml import YAML

from ..errors import BadInput, Unavailable
from ..model.manifest import Release, as_written


def write_whole(path: Path, content: bytes) -> None:
    """Only its owner may read it."""
    try:
        with (
            tempfile.TemporaryDirectory(dir=path.parent) as drafts,
            tempfile.NamedTemporaryFile(dir=drafts, delete=False) as file,
        ):
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
            Path(file.name).replace(path)
    except OSError as error:
        raise Unavailable(f"cannot write {path}: {error.strerror}") from None


def write_release(release: Release, folder: Path) -> Path:
    """Its manifest and files, as `lastgood apply` reads them. Returns the manifest's path."""
    manifest, text = folder / f"{release.name}.yaml", io.BytesIO()
    YAML().dump(json.loads(as_written(release.manifest)), text)
    for name, content in {**release.files, manifest.name: text.getvalue()}.items():
        if not (path := (folder / name).resolve()).is_relative_to(folder.resolve()):
            raise BadInput(f"{release.name} names {name}, which lies outside its folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)
    return manifest
