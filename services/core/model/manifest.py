"""A manifest: one complete, immutable release."""

import hashlib
import json
import math
from functools import cached_property
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from .base import (
    BaseUrl,
    CredentialName,
    FormatVersion,
    Frozen,
    JsonPath,
    Label,
    Name,
    Pattern,
    compile_schema,
)
from .dataset import Risk

RISK_TIERS: tuple[str, ...] = get_args(Risk)


class RequestChanges(Frozen):
    set: dict[str, JsonValue] = {}
    unset: tuple[str, ...] = ()
    system_prompt: str | None = None
    replace_system_prompt: bool = False
    tools: str | None = None
    response_schema: str | None = None


class Prices(Frozen):
    """For a million tokens."""

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]

    def of(self, tokens_in: float, tokens_out: float) -> float:
        return (self.input * tokens_in + self.output * tokens_out) / 1e6


def _above(value: Any) -> Any:
    """A threshold is the least score that earns its label, so `>0.3` is the next number up."""
    if isinstance(value, str) and value.startswith(">"):
        return value[2:] if value.startswith(">=") else math.nextafter(float(value[1:]), math.inf)
    return value


Threshold = Annotated[float, BeforeValidator(_above)]


class VerdictRule(Frozen):
    """How to read an answer: a label at `path`, a score with `thresholds`, or `patterns`."""

    path: JsonPath | None = None
    labels: dict[str, Label] = {}
    thresholds: dict[Label, Threshold] = {}
    patterns: dict[Label, Pattern] = {}
    otherwise: Label | None = None
    refusal: Label | None = None
    """The verdict for an answer that an LLM's API marks as a refusal."""

    @model_validator(mode="after")
    def _reads_one_way(self) -> Self:
        if sum(map(bool, (self.labels, self.thresholds, self.patterns))) > 1:
            raise ValueError("give only one of labels, thresholds and patterns")
        if not (self.path or self.patterns or self.labels or self.refusal):
            raise ValueError("give a path, such as $.verdict, or labels, patterns or refusal")
        if (self.patterns or not (self.path or self.labels)) and not self.otherwise:
            raise ValueError("give `otherwise`: the verdict when nothing matches")
        if (
            self.otherwise
            and not self.patterns
            and (self.labels or (self.path and not self.thresholds))
        ):
            raise ValueError("`otherwise` goes with thresholds, patterns or refusal")
        return self

    @property
    def named_verdicts(self) -> set[str]:
        fallback = filter(None, (self.otherwise, self.refusal))
        return {*self.labels.values(), *self.thresholds, *self.patterns, *fallback}


class Origin(Frozen):
    """What lastgood derived a manifest from, and how."""

    release: Name
    how: Literal["edited", "refined"]


class Manifest(Frozen):
    kind: Literal["manifest"]
    version: FormatVersion = 1
    service: Name
    release: Name
    upstream: BaseUrl
    shadow_upstream: BaseUrl | None = None
    credential: CredentialName | None = None
    prices: Prices | None = None
    request: RequestChanges = RequestChanges()
    verdict: VerdictRule | None = None
    risk: VerdictRule | None = None
    artifacts: dict[Label, str] = {}
    pins: dict[Label, str] = {}
    origin: Origin | None = None

    @model_validator(mode="after")
    def _risk_has_tiers(self) -> Self:
        for label in self.risk.named_verdicts if self.risk else ():
            if label.upper() not in RISK_TIERS:
                raise ValueError(f"risk gives '{label}'; the tiers are {', '.join(RISK_TIERS)}")
        return self

    @property
    def named_files(self) -> dict[tuple[str, ...], str]:
        """Each file that the manifest names, by the field that names it."""
        fields: dict[tuple[str, ...], str | None] = {
            ("request", "system_prompt"): self.request.system_prompt,
            ("request", "tools"): self.request.tools,
            ("request", "response_schema"): self.request.response_schema,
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
        request = self.manifest.request
        schemas = [(request.tools, tool["parameters"]) for tool in self.tools or ()]
        schemas += [(request.response_schema, self.response_schema)] * bool(request.response_schema)
        for path, schema in schemas:
            try:
                compile_schema(schema, linear_time=False)  # It is the provider that runs these.
            except ValueError as error:
                raise ValueError(f"{path}: {error}") from None
        return self

    @property
    def name(self) -> str:
        return self.manifest.release

    @cached_property
    def system_prompt(self) -> str | None:
        path = self.manifest.request.system_prompt
        return self.files[path].decode("utf-8-sig") if path else None

    @cached_property
    def tools(self) -> list[dict[str, Any]] | None:
        """Each with its `name`, `description` and `parameters`, whichever API's form it came in."""
        if not (path := self.manifest.request.tools):
            return None
        try:
            tools = [dict(tool.get("function", tool)) for tool in self._json(path)]
            for tool in tools:
                tool["parameters"] = tool.pop("input_schema", None) or tool["parameters"]
                if tool.pop("type", "function") != "function" or not tool["name"]:
                    raise KeyError
        except (LookupError, TypeError, AttributeError):
            raise ValueError(
                f"{path} must list functions, each with a name and parameters"
            ) from None
        return tools

    @cached_property
    def response_schema(self) -> Any:
        path = self.manifest.request.response_schema
        return self._json(path) if path else None

    @cached_property
    def changes_requests(self) -> bool:
        return self.manifest.request != RequestChanges()

    def schema_named(self, name: str) -> Any:
        """An artifact, or the request's `response_schema`."""
        path = {
            "response_schema": self.manifest.request.response_schema,
            **self.manifest.artifacts,
        }.get(name)
        if not path:
            raise ValueError(f"{self.name} has no artifact or schema named '{name}'")
        return self._json(path)

    def _json(self, path: str) -> Any:
        try:
            return json.loads(self.files[path], parse_constant=int)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is not JSON: {error}") from None


def as_written(document: Frozen) -> str:
    """JSON of the fields that the author set, in the author's order."""
    return document.model_dump_json(exclude_unset=True)


def digest(document: Frozen, **parts: Any) -> str:
    """The identity of a release or policy. A new default never changes it.

    `include` or `exclude` makes it the identity of some of the fields.
    """
    written = document.model_dump_json(exclude_unset=True, **parts)
    canonical = json.dumps(json.loads(written, object_hook=_with_rubric_in_order), sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()


def _with_rubric_in_order(fields: dict[str, Any]) -> dict[str, Any]:
    """A rubric runs from worst to best, so it is the one mapping whose order means something."""
    rubric = fields.get("rubric")
    return fields | {"rubric": [*rubric.items()]} if isinstance(rubric, dict) else fields
