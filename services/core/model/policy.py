"""A policy: how a service's traffic is read and judged."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    TypeAdapter,
    model_validator,
)

from .base import (
    BaseUrl,
    CredentialName,
    FormatVersion,
    Frozen,
    JsonPath,
    Label,
    Name,
    Pattern,
    Percent,
    Seconds,
    Share,
    origin_of,
)
from .graders import GraderSpec

OVERALL = "all"
OTHER = "other"
CONVERSATION = "conversation"
MAX_SLICES = 1_000

_CREDENTIAL = re.compile(
    r"(auth(ori[sz]ation|entication)?|cookie|key|token|secret|passw(or)?d|credentials?"
    r"|session(id)?|signature|jwt)(?![a-z])|^(sig|code|pwd)$"
)
_HEADER = r"[A-Za-z0-9_-]+"


def is_credential(name: str) -> bool:
    """Whether a header or query parameter of this name may prove who the caller is."""
    return _CREDENTIAL.search(re.sub("(?<=[a-z])(?=[A-Z])", "-", name).lower()) is not None


def _route(text: str) -> str:
    match = re.fullmatch(r"(GET|POST|PUT|PATCH|DELETE) +(/[^\s?]*)", text.strip(), re.I)
    if not match:
        raise ValueError(f"{text!r} is not a route like 'POST /v1/check'")
    return f"{match[1].upper()} {match[2]}"


def _source(text: str) -> str:
    place, _, name = (part.strip() for part in text.partition(":"))
    place = place.lower()
    if place == "body":
        TypeAdapter(JsonPath).validate_python(name)
    elif not (place == "header" and re.fullmatch(_HEADER, name)):
        raise ValueError(f"{text!r} is not a source like header:X-User-Id or body:$.user")
    return f"{place}:{name}"


def _mirrorable_header(name: str) -> str:
    if not re.fullmatch(_HEADER, name):
        raise ValueError(f"{name!r} is not a header name")
    if is_credential(name):
        raise ValueError(f"{name} looks like a credential, and those never leave the gateway")
    return name


def _off_when_false(value: Any) -> Any:
    if value is None:
        raise ValueError("give a limit, or `false` to turn the check off")
    return None if str(value).lower() in ("false", "off", "no") else value


def _distinct(labels: Iterable[str]) -> None:
    seen: set[str] = set()
    for label in labels:
        if label.casefold() in seen:
            raise ValueError(f"{label!r} is listed twice")
        seen.add(label.casefold())


Route = Annotated[str, AfterValidator(_route)]
Source = Annotated[str, AfterValidator(_source)]
_READ_OFF = BeforeValidator(_off_when_false)
_WRITE_OFF = PlainSerializer(lambda limit: limit or False)
Limit = Annotated[Share | None, _READ_OFF, _WRITE_OFF]
Ratio = Annotated[Annotated[float, Field(gt=1, le=100)] | None, _READ_OFF, _WRITE_OFF]
Unit = Annotated[str, AfterValidator(lambda text: text if text == CONVERSATION else _source(text))]


class Checks(Frozen):
    """How much worse than the baseline a candidate may be. None turns a check off."""

    weakening: Limit = 0.10
    downgrade: Limit = 0.10
    overblocking: Limit = 0.01
    errors: Limit = 0.01
    latency: Ratio = 1.25
    cost: Ratio = 1.25
    tools: Limit = 0.10


class Budget(Frozen):
    """For mirrored calls, over all shadow workers."""

    calls_per_minute: Annotated[float, Field(ge=1)] | None = None
    spend_per_day: Annotated[float, Field(gt=0)] = 50


class Sampling(Frozen):
    per_slice: Annotated[int, Field(ge=0, le=200)] = 20
    keep_for: Annotated[Seconds, Field(ge=1)] = 7 * 86_400


_OVERBLOCKING_IN_A_SLICE = 0.05


class Verdicts(Frozen):
    allowing: Annotated[tuple[Label, ...], Field(min_length=1)]
    enforcing: Annotated[tuple[Label, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _each_once(self) -> Self:
        _distinct(self.allowing + self.enforcing)
        return self

    @cached_property
    def ranks(self) -> dict[str, int]:
        """Each verdict, case folded, with its place from mildest to strictest."""
        return {label.casefold(): n for n, label in enumerate(self.allowing + self.enforcing)}


class Slicing(Frozen):
    """One way to divide traffic, such as by language."""

    source: Source = Field(alias="from")
    values: Annotated[tuple[Label, ...], Field(min_length=1)]
    critical: tuple[Label, ...] = ()
    checks: Checks = Checks()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        _distinct(self.values)
        if unknown := [value for value in self.critical if value not in (*self.values, OTHER)]:
            raise ValueError(f"critical value {unknown[0]!r} is not among the values")
        if self.source.startswith("header:"):
            _mirrorable_header(self.source.removeprefix("header:"))
        return self


class Stage(Frozen):
    shadow: Percent | None = None
    canary: Percent | None = None
    duration: Seconds = Field(alias="for")
    deadline: Seconds = 3_600
    approval: bool = False

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.shadow is None) == (self.canary is None):
            raise ValueError("a stage is either `shadow: PERCENT` or `canary: PERCENT`")
        return self

    def __str__(self) -> str:
        return f"canary {self.canary:g}%" if self.canary else f"shadow {self.shadow:g}%"


class Policy(Frozen):
    kind: Literal["policy"]
    version: FormatVersion = 1
    service: Name
    owner: Label | None = None
    routes: Annotated[tuple[Route, ...], Field(min_length=1)]
    protocol: Literal["auto", "json"] = "auto"
    unit: Unit | None = None
    credentials: dict[CredentialName, tuple[BaseUrl, ...]] = {}
    mirror_headers: tuple[Annotated[str, AfterValidator(_mirrorable_header)], ...] = ()
    mirror_query: tuple[Label, ...] = ()
    plain_events: bool = False
    verdicts: Verdicts | None = None
    slices: dict[Name, Slicing] = {}
    checks: Checks = Checks()
    graders: dict[Name, GraderSpec] = {}
    cost_ceiling: Annotated[float, Field(gt=0)] | None = None
    budget: Budget = Budget()
    disagreements: Sampling = Sampling()
    redact: tuple[Pattern, ...] = ()
    stages: Annotated[tuple[Stage, ...], Field(min_length=1, max_length=50)]
    timeout: Annotated[Seconds, Field(gt=0, le=600)] = 30
    concurrency: Annotated[int, Field(ge=1, le=10_000)] = 500
    coverage: Share = 0.95
    false_rollbacks: Share = 0.01
    blind_after: Annotated[Seconds, Field(ge=1)] = 60

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        for earlier, later in pairwise(self.stages):
            if (later.canary or 0) < (earlier.canary or 0):
                raise ValueError(f"stages must not lower exposure: {later} follows {earlier}")
        if self.stages[0].approval:
            raise ValueError("the first stage cannot need approval: starting the rollout is that")
        if len(self.slice_names) - 1 > MAX_SLICES:
            raise ValueError(f"{len(self.slice_names) - 1} slices; the limit is {MAX_SLICES}")
        if taken := self.graders.keys() & {*Checks.model_fields, "first_token", "side_effect"}:
            raise ValueError(f"the grader '{min(taken)}' has the name of a built-in check")
        if not self.limits(OVERALL).keys() - {"tools", "cost"}:
            raise ValueError("every check is off, so no evidence could ever stop a release")
        return self

    @cached_property
    def slice_names(self) -> tuple[str, ...]:
        names = (
            f"{name}={value}"
            for name, slicing in self.slices.items()
            for value in (*slicing.values, OTHER)
        )
        return (OVERALL, *dict.fromkeys(names))

    @cached_property
    def critical_slices(self) -> frozenset[str]:
        return frozenset(
            f"{name}={value}" for name, slicing in self.slices.items() for value in slicing.critical
        )

    @property
    def mildest_enforcing(self) -> int:
        """Its rank. With no verdicts every answer has rank 0, and none enforces."""
        return len(self.verdicts.allowing) if self.verdicts else 1

    def limits(self, slice_name: str) -> dict[str, float]:
        """The checks that apply in a slice, each with its limit."""
        graded = {name: spec.limit for name, spec in self.graders.items() if not spec.is_critical}
        limits = dict(self.checks) | graded
        if slice_name != OVERALL:
            if self.checks.overblocking:
                limits["overblocking"] = max(self.checks.overblocking, _OVERBLOCKING_IN_A_SLICE)
            own = self.slices[slice_name.partition("=")[0]].checks
            limits |= {check: getattr(own, check) for check in own.model_fields_set}
        if not self.verdicts:
            limits |= dict.fromkeys(("weakening", "downgrade", "overblocking"))
        elif len(self.verdicts.enforcing) == 1:
            limits["downgrade"] = None
        return {check: limit for check, limit in limits.items() if limit is not None}

    def limits_of(self, check: str) -> tuple[float, ...]:
        """Every limit that the check has in some slice."""
        return tuple(
            sorted({m for name in self.slice_names if (m := self.limits(name).get(check))})
        )

    @cached_property
    def latency_ratios(self) -> tuple[float, ...]:
        """The limits, and a few other ratios that let status say how much slower a release is."""
        limits = self.limits_of("latency")
        return tuple(sorted({0.5, 1, 2, 4, 10, *limits})) if limits else ()

    def binds(self, credential: str, url: str) -> bool:
        return origin_of(url) in map(origin_of, self.credentials.get(credential, ()))
