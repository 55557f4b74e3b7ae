"""init: writes a policy and a manifest to start from."""

import json
from importlib.resources import files
from pathlib import Path
from string import Template

from ..core.errors import BadInput, Refused
from .output import Json, say


def init(service: str, /, *, upstream: str, as_json: Json = False) -> None:
    """Write a policy and a first manifest into a folder named after the service.

    Parameters
    ----------
    upstream
        The base URL of the release that serves today.
    """
    from pydantic import TypeAdapter, ValidationError

    from ..core.model.base import BaseUrl, Name

    release = f"{service}-1"
    try:
        TypeAdapter(tuple[Name, Name, BaseUrl]).validate_python((service, release, upstream))
    except ValidationError as error:
        raise BadInput(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    folder = Path(service)
    targets = {"policy.yaml": folder / "policy.yaml", "manifest.yaml": folder / f"{release}.yaml"}
    if existing := [str(path) for path in targets.values() if path.exists()]:
        raise Refused(f"{existing[0]} already exists; nothing was written")
    values = {"service": service, "release": release, "upstream": upstream}
    quoted = {name: json.dumps(value) for name, value in values.items()}
    try:
        folder.mkdir(exist_ok=True)
        for template, path in targets.items():
            text = (files(__package__) / "templates" / template).read_text()
            path.write_text(Template(text).safe_substitute(quoted))
    except OSError as error:
        raise BadInput(f"cannot write into {folder}: {error.strerror}") from None
    written = [str(path) for path in targets.values()]
    message = (
        f"wrote {' and '.join(written)}\nEdit them, then run:\n"
        f"  lastgood up {folder}\n  lastgood adopt {service} {release}"
    )
    say({"message": message, "files": written}, as_json)
