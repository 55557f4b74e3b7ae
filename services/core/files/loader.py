"""Loads the files and folders that a user names into one bundle."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from ..errors import BadInput
from ..model.bundle import Bundle
from ..model.manifest import Manifest, Release
from ..model.policy import Policy
from .problems import describe
from .yaml_tree import MAX_BYTES, Location, Tree, read_trees

Model = TypeVar("Model", bound=BaseModel)


def load(paths: Iterable[Path]) -> Bundle:
    """Raises BadInput with every problem in every file, so that one round of edits is enough."""
    documents: list[Policy | Release] = []
    problems: list[str] = []
    for path in paths:
        found = len(documents) + len(problems)
        for file in _yaml_files(path):
            try:
                trees = read_trees(file)
            except BadInput as error:
                problems.append(str(error))
                continue
            for tree in trees:
                try:
                    documents.append(_document(tree))
                except BadInput as error:
                    problems.append(str(error))
        if len(documents) + len(problems) == found:
            problems.append(f"{path}: holds no manifest or policy")
    if problems:
        raise BadInput("\n".join(problems))
    return Bundle(
        policies=tuple(item for item in documents if isinstance(item, Policy)),
        releases=tuple(item for item in documents if isinstance(item, Release)),
    )


def _yaml_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for file in sorted(path.iterdir()):
        if file.suffix.lower() in (".yaml", ".yml") and not file.name.startswith("."):
            yield file


def _document(tree: Tree) -> Policy | Release:
    kind = tree.value.get("kind") if isinstance(tree.value, dict) else None
    if str(kind).lower() == "policy":
        return _validate(Policy, tree.value | {"kind": "policy"}, tree)
    if str(kind).lower() == "manifest":
        manifest = _validate(Manifest, tree.value | {"kind": "manifest"}, tree)
        files = {name: _read(name, field, tree) for field, name in manifest.named_files.items()}
        return _validate(Release, {"manifest": manifest, "files": files}, tree)
    given = f", not {str(kind)[:60]!r}" if kind else ""
    raise BadInput(f"{tree.where(('kind',))}: must be 'manifest' or 'policy'{given}")


def _validate(model: type[Model], value: object, tree: Tree) -> Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise BadInput("\n".join(describe(error, model, tree))) from None


def _read(name: str, field: Location, tree: Tree) -> bytes:
    folder = tree.path.parent.resolve()
    try:
        file = (folder / name).resolve()
        if not file.is_relative_to(folder):
            raise BadInput(f"{tree.where(field)}: {name} lies outside the manifest's folder")
        if not file.is_file():
            raise BadInput(f"{tree.where(field)}: there is no file {name[:80]!r} in {folder}")
        if file.stat().st_size > MAX_BYTES:
            raise BadInput(f"{tree.where(field)}: {name} is over {MAX_BYTES >> 20} MiB")
        return file.read_bytes()
    except (OSError, ValueError) as error:
        raise BadInput(
            f"{tree.where(field)}: {name[:80]!r}: {getattr(error, 'strerror', error)}"
        ) from None


def read_named(file: Path) -> bytes:
    """A file that is to become part of a release."""
    try:
        if file.stat().st_size > MAX_BYTES:
            raise BadInput(f"{file} is over {MAX_BYTES >> 20} MiB")
        return file.read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}") from None
