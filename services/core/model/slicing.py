"""How a policy divides traffic into slices, and the limits that hold in them."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, model_validator

from .base import Frozen, Label, Name, Share
from .sources import mirrorable_header, source

OVERALL = "all"
OTHER = "other"


def _off_when_false(value: Any) -> Any:
    if value is None:
        raise ValueError("give a limit, or `false` to turn the check off")
    return None if str(value).lower() in ("false", "off", "no") else value


def distinct(labels: Iterable[str]) -> None:
    seen: set[str] = set()
    for label in labels:
        if label.casefold() in seen:
            raise ValueError(f"{label!r} is listed twice")
        seen.add(label.casefold())


READ_OFF = BeforeValidator(_off_when_false)
WRITE_OFF = PlainSerializer(lambda limit: limit or False, return_type=float | Literal[False])
Ratio = Annotated[float, Field(gt=1, le=100)]
_Limit = Annotated[Share | None, READ_OFF, WRITE_OFF]
_RatioLimit = Annotated[Ratio | None, READ_OFF, WRITE_OFF]


class Checks(Frozen):
    """How much worse than the baseline a candidate may be. None turns a check off."""

    weakening: _Limit = 0.10
    downgrade: _Limit = 0.10
    overblocking: _Limit = 0.01
    errors: _Limit = 0.01
    latency: _RatioLimit = 1.25
    cost: _RatioLimit = 1.25
    tools: _Limit = 0.10
    tool_use: _Limit = 0.05
    refusals: _Limit = 0.05

    @property
    def given(self) -> dict[str, float | None]:
        return {check: getattr(self, check) for check in self.model_fields_set}


def _source_or_length(text: str) -> str:
    place, colon, path = text.partition(":")
    if place.strip().lower() != "length":
        return source(text)
    return source(f"body:{path}").replace("body", "length", 1) if colon else "length"


class Slicing(Frozen):
    """One way to divide traffic: by a value, by a length, or by meeting other slices at once."""

    source: Annotated[str, AfterValidator(_source_or_length)] | None = Field(None, alias="from")
    values: tuple[Label, ...] = ()
    buckets: dict[Label, Annotated[int, Field(ge=0)]] = {}
    """Each with its least length."""
    where: dict[Label, dict[Name, tuple[Label, ...]]] = {}
    critical: tuple[Label, ...] = ()
    checks: Checks = Checks()
    checks_for: dict[Label, Checks] = {}
    observe: tuple[Name, ...] = ()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        given = [name for name in ("values", "buckets", "where") if getattr(self, name)]
        needed = "buckets" if self.measures_length else "values" if self.source else "where"
        if given != [needed]:
            raise ValueError(
                "give `from` with `values`, `from: length` with `buckets`, or only `where`"
            )
        distinct(self.listed)
        for field in ("critical", "checks_for"):
            if unknown := [v for v in getattr(self, field) if v not in (*self.listed, OTHER)]:
                raise ValueError(f"{field} value {unknown[0]!r} is not among the values")
        if self.source and self.source.startswith("header:"):
            mirrorable_header(self.source.removeprefix("header:"))
        return self

    @property
    def measures_length(self) -> bool:
        return (self.source or "").startswith("length")

    @property
    def listed(self) -> tuple[str, ...]:
        return (*self.values, *self.buckets, *self.where)
