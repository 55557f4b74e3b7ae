"""A manifest: one complete, immutable release."""

import hashlib
import json
from functools import cached_property
from typing import Literal, Self

from pydantic import JsonValue, model_validator

from .base import BaseUrl, FormatVersion, Frozen, JsonPath, Label, Name, Pattern


class RequestChanges(Frozen):
    set: dict[str, JsonValue] = {}
    system_prompt: str | None = None


class VerdictRule(Frozen):
    """How to read an answer: a label at `path`, a score with `thresholds`, or `patterns`."""

    path: JsonPath | None = None
    labels: dict[str, Label] = {}
    thresholds: dict[Label, float] = {}
    patterns: dict[Label, Pattern] = {}
    otherwise: Label | None = None

    @model_validator(mode="after")
    def _reads_one_way(self) -> Self:
        if sum(map(bool, (self.labels, self.thresholds, self.patterns))) > 1:
            raise ValueError("give only one of labels, thresholds and patterns")
        if not self.path and not self.patterns:
            raise ValueError("give a path, such as $.verdict, or patterns")
        if self.patterns and not self.otherwise:
            raise ValueError("patterns need `otherwise`: the verdict when none matches")
        if self.otherwise and not (self.patterns or self.thresholds):
            raise ValueError("`otherwise` goes with thresholds or patterns")
        return self

    @property
    def named_verdicts(self) -> set[str]:
        fallback = [self.otherwise] if self.otherwise else []
        return {*self.labels.values(), *self.thresholds, *self.patterns, *fallback}


class Manifest(Frozen):
    kind: Literal["manifest"]
    version: FormatVersion = 1
    service: Name
    release: Name
    upstream: BaseUrl
    shadow_upstream: BaseUrl | None = None
    request: RequestChanges = RequestChanges()
    verdict: VerdictRule | None = None
    artifacts: dict[Label, str] = {}
    pins: dict[Label, str] = {}

    @property
    def named_files(self) -> dict[tuple[str, ...], str]:
        """Each file that the manifest names, by the field that names it."""
        fields: dict[tuple[str, ...], str | None] = {
            ("request", "system_prompt"): self.request.system_prompt,
            **{("artifacts", name): path for name, path in self.artifacts.items()},
        }
        return {field: path for field, path in fields.items() if path is not None}


class Release(Frozen):
    """A manifest together with the files it names."""

    manifest: Manifest
    files: dict[str, bytes] = {}

    @model_validator(mode="after")
    def _holds_its_files(self) -> Self:
        if odd := set(self.manifest.named_files.values()) ^ set(self.files):
            raise ValueError(f"the manifest and its files disagree about {sorted(odd)}")
        try:
            _ = self.system_prompt
        except UnicodeDecodeError:
            raise ValueError(f"{self.manifest.request.system_prompt} is not UTF-8 text") from None
        return self

    @property
    def name(self) -> str:
        return self.manifest.release

    @cached_property
    def system_prompt(self) -> str | None:
        path = self.manifest.request.system_prompt
        return self.files[path].decode("utf-8-sig") if path else None


def as_written(document: Frozen) -> str:
    """JSON of the fields that the author set, in the author's order."""
    return document.model_dump_json(exclude_unset=True)


def digest(document: Frozen) -> str:
    """The identity of a release or policy. A new default never changes it."""
    canonical = json.dumps(json.loads(as_written(document)), sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()
