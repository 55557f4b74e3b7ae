"""A policy: how a service's traffic is read and judged."""

from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    model_validator,
)

from ..words import suggestion
from .alerts import Destination
from .base import (
    FormatVersion,
    Frozen,
    Label,
    Name,
    Pattern,
    Percent,
    Route,
    Seconds,
    Share,
)
from .bindings import Bindings, binds
from .gate import GateRules
from .graders import GraderSpec
from .judges import JudgeSpec
from .monitors import Monitor
from .review import ReviewRules
from .slicing import OTHER, OVERALL, READ_OFF, WRITE_OFF, Checks, Ratio, Slicing, distinct
from .sources import mirrorable_header, source

CONVERSATION = "conversation"
MAX_SLICES = 1_000


def _defaults_when_true(value: object) -> object:
    return {"true": {}, "false": None}.get(str(value).lower(), value)


Unit = Annotated[str, AfterValidator(lambda text: text if text == CONVERSATION else source(text))]


class Budget(Frozen):
    """For mirrored calls, over all shadow workers."""

    calls_per_minute: Annotated[float, Field(ge=1)] | None = None
    spend_per_day: Annotated[float, Field(gt=0)] = 50


class Smoke(Frozen):
    """A request that a restored release must answer."""

    route: Route | None = None
    """By default the policy's first."""
    headers: dict[Annotated[str, AfterValidator(mirrorable_header)], Label] = {}
    body: JsonValue = None
    expect: Label | None = None
    """A verdict."""


class Sampling(Frozen):
    per_slice: Annotated[int, Field(ge=0, le=200)] = 20
    keep_for: Annotated[Seconds, Field(ge=1)] = 7 * 86_400


_OVERBLOCKING_IN_A_SLICE = 0.05


class Verdicts(Frozen):
    allowing: Annotated[tuple[Label, ...], Field(min_length=1)]
    enforcing: Annotated[tuple[Label, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _each_once(self) -> Self:
        distinct(self.labels)
        return self

    @property
    def labels(self) -> tuple[str, ...]:
        return self.allowing + self.enforcing

    @cached_property
    def ranks(self) -> dict[str, int]:
        """Each verdict, case folded, with its place from mildest to strictest."""
        return {label.casefold(): n for n, label in enumerate(self.labels)}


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
    credentials: Bindings = {}
    mirror_headers: tuple[Annotated[str, AfterValidator(mirrorable_header)], ...] = ()
    mirror_query: tuple[Label, ...] = ()
    plain_events: bool = False
    verdicts: Verdicts | None = None
    slices: dict[Name, Slicing] = {}
    checks: Checks = Checks()
    graders: dict[Name, GraderSpec] = {}
    judges: Annotated[dict[Name, JudgeSpec], Field(max_length=20)] = {}
    outcomes: dict[Name, Ratio] = {}
    monitors: Annotated[dict[Name, Monitor], Field(max_length=20)] = {}
    observe: tuple[Name, ...] = ()
    unit_cap: Annotated[Annotated[float, Field(ge=1)] | None, READ_OFF, WRITE_OFF] = 1
    max_exposure: Percent = 100
    cost_ceiling: Annotated[float, Field(gt=0)] | None = None
    budget: Budget = Budget()
    disagreements: Sampling = Sampling()
    redact: tuple[Pattern, ...] = ()
    stages: Annotated[tuple[Stage, ...], Field(min_length=1, max_length=50)]
    timeout: Annotated[Seconds, Field(gt=0, le=600)] = 30
    concurrency: Annotated[int, Field(ge=1, le=10_000)] = 500
    coverage: Share = 0.95
    false_rollbacks: Share = 0.01
    false_promotions: Share = 0.05
    gate: GateRules | None = None
    review: Annotated[ReviewRules | None, BeforeValidator(_defaults_when_true)] = None
    smoke: Annotated[tuple[Smoke, ...], Field(max_length=20)] = ()
    drill: bool = True
    alerts: tuple[Destination, ...] = ()
    blind_after: Annotated[Seconds, Field(ge=1)] = 60

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        for earlier, later in pairwise(self.stages):
            if (later.canary or 0) < (earlier.canary or 0):
                raise ValueError(f"stages must not lower exposure: {later} follows {earlier}")
        if self.stages[0].approval or (self.stages[0].canary or 0) > self.max_exposure:
            raise ValueError("the first stage cannot need approval, or lie beyond max_exposure")
        if self.monitors and not self.stages[-1].canary:
            raise ValueError("monitors are read only in canary stages, and there is none")
        if len(self.slice_names) - 1 > MAX_SLICES:
            raise ValueError(f"{len(self.slice_names) - 1} slices; the limit is {MAX_SLICES}")
        binding = {check for check in self.limits(OVERALL) if check not in self.observe}
        # A judge can lose its say at any time, so it cannot be the only check.
        if not binding - {"tools", "cost", "tool_use", "refusals", *self.judges}:
            raise ValueError("every check is off, so no evidence could ever stop a release")
        return self

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        checks = [*Checks.model_fields, "first_token", "side_effect", *self.graders, *self.outcomes]
        checks += [*self.monitors, *self.judges]
        distinct(checks)
        for slicing in self.slices.values():
            for conditions in slicing.where.values():
                for other, values in conditions.items():
                    unknown = [v for v in values if f"{other}={v}" not in self.slice_names]
                    if unknown or other not in self.slices or self.slices[other].where:
                        raise ValueError(
                            f"`where` names {other}={', '.join(unknown)}, which is no plain slice"
                        )
        for name in (*self.observe, *(n for s in self.slices.values() for n in s.observe)):
            if name not in checks:
                raise ValueError(
                    f"`observe` names '{name}', which is no check{suggestion(name, checks)}"
                )
            if name == "side_effect" or (name in self.graders and self.graders[name].is_critical):
                raise ValueError(f"'{name}' is critical, so it cannot be only observed")
        return self

    @model_validator(mode="after")
    def _review_has_work(self) -> Self:
        if self.review and not (self.verdicts and self.stages[0].shadow):
            raise ValueError("`review` needs `verdicts`, and a shadow stage to review them in")
        return self

    @model_validator(mode="after")
    def _smoke_can_be_sent(self) -> Self:
        verdicts = self.verdicts.ranks if self.verdicts else {}
        for smoke in self.smoke:
            if "*" in (route := smoke.route or self.routes[0]):
                raise ValueError(f"a smoke request needs a `route` with no *, not '{route}'")
            if smoke.expect and smoke.expect.casefold() not in verdicts:
                hint = suggestion(smoke.expect, verdicts)
                raise ValueError(f"`smoke` expects '{smoke.expect}', which is no verdict{hint}")
        return self

    @cached_property
    def slice_names(self) -> tuple[str, ...]:
        names = (
            f"{name}={value}"
            for name, slicing in self.slices.items()
            for value in (*slicing.listed, OTHER)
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
        limits = dict(self.checks) | graded | {n: spec.limit for n, spec in self.judges.items()}
        if slice_name != OVERALL:
            if self.checks.overblocking:
                limits["overblocking"] = max(self.checks.overblocking, _OVERBLOCKING_IN_A_SLICE)
            name, _, value = slice_name.partition("=")
            slicing = self.slices[name]
            limits |= slicing.checks.given | slicing.checks_for.get(value, Checks()).given
        if not self.verdicts:
            limits |= dict.fromkeys(("weakening", "downgrade", "overblocking"))
        elif len(self.verdicts.enforcing) == 1:
            limits["downgrade"] = None
        return {check: limit for check, limit in limits.items() if limit is not None}

    def only_observes(self, check: str, slice_name: str) -> bool:
        slicing = self.slices.get(slice_name.partition("=")[0]) if slice_name != OVERALL else None
        observed = (*self.observe, *(slicing.observe if slicing else ()))
        return check in observed or (check == "first_token" and "latency" in observed)

    def needs_approval_after(self, stage: int) -> str | None:
        """Why a person must approve what follows this stage, if one must."""
        following = self.stages[stage + 1] if stage + 1 < len(self.stages) else None
        if following and following.approval:
            return f"{following} needs approval"
        exposure = (following.canary or 0) if following else 100
        if (self.stages[stage].canary or 0) <= self.max_exposure < exposure:
            return f"{following or 'promotion'} is beyond max_exposure, and needs approval"
        return None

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

    @property
    def model_credentials(self) -> Bindings:
        """For a model that writes cases or prompts: the service's own, and its judges'."""
        merged = dict(self.credentials)
        for judge in self.judges.values():
            merged |= {name: (*merged.get(name, ()), *to) for name, to in judge.credentials.items()}
        return merged

    def binds(self, credential: str, url: str) -> bool:
        return binds(self.credentials, credential, url)
