"""Makes a new manifest from one that exists. Nothing that is tried ever changes a release."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import ValidationError

from ..core.errors import BadInput
from ..core.model.manifest import Release, digest
from ..core.words import suggestion

_PROMPT = "prompt.md"


def derive(
    release: Release,
    *,
    prompt: bytes | None = None,
    fields: Mapping[str, Any] = {},
    thresholds: Mapping[str, str] = {},
    how: Literal["edited", "refined"] = "edited",
) -> Release:
    """It is named after its content, so the same changes always give the same release."""
    manifest = release.manifest.model_dump(mode="json", exclude_unset=True)
    request, files = manifest.get("request", {}), dict(release.files)
    if prompt is not None:
        files[request.setdefault("system_prompt", _PROMPT)] = prompt
    if fields:
        request["set"] = request.get("set", {}) | dict(fields)
    for label, score in thresholds.items():
        known = (manifest.get("verdict") or {}).get("thresholds", {})
        spelt = {name.casefold(): name for name in known}
        if label.casefold() not in spelt:
            raise BadInput(
                f"{release.name} has no threshold for '{label}'{suggestion(label, spelt)}"
            )
        known[spelt[label.casefold()]] = score
    manifest |= {"request": request} if request else {}

    def built(**changes: Any) -> Release:
        try:
            return Release.model_validate({"manifest": manifest | changes, "files": files})
        except ValidationError as error:
            raise BadInput(
                f"cannot derive from {release.name}: {error.errors()[0]['msg']}"
            ) from None

    changed = digest(built())
    if changed == digest(Release(manifest=release.manifest, files=release.files)):
        return release
    return built(
        release=f"{release.name[:90]}-{changed[:6]}", origin={"release": release.name, "how": how}
    )
