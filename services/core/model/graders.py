"""How a policy describes its graders."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from .base import Frozen, JsonPath, Label, Pattern, Share, compile_schema
from .dataset import Severity

FAILURE_TYPES = {
    "json_schema": "format",
    "labels": "format",
    "match": "mismatch",
    "required": "omission",
    "forbidden": "forbidden_content",
    "length": "length",
    "tools": "tool_misuse",
    "quotes": "ungrounded",
    "python": "custom",
}
"""Each kind of grader, with the type of failure that it reports unless told another."""


class Length(Frozen):
    min: Annotated[int, Field(ge=0)] = 0
    max: Annotated[int, Field(ge=1)] | None = None


class Fixture(Frozen):
    """An answer whose grade is known. Plain text stands for `{answer: TEXT}`."""

    answer: str = ""
    calls: tuple[Label, ...] = ()
    """The tools that it calls."""
    request: str = "{}"
    baseline: str | None = None
    passes: bool | None = None
    """By default only a good one does."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"answer": value} if isinstance(value, str) else value


class Fixtures(Frozen):
    good: tuple[Fixture, ...] = ()
    near_miss: tuple[Fixture, ...] = ()
    malformed: tuple[Fixture, ...] = ()
    adversarial: tuple[Fixture, ...] = ()


class GraderSpec(Frozen):
    json_schema: dict[str, JsonValue] | Label | None = None
    labels: tuple[Label, ...] | None = None
    match: Literal["exact", "normalised"] | None = None
    required: Pattern | None = None
    forbidden: Pattern | None = None
    length: Length | None = None
    tools: tuple[Label, ...] | None = None
    quotes: JsonPath | None = None
    python: Label | None = None

    path: JsonPath | None = None
    """The part of the answer to grade, if not all of its text."""
    reference: str | None = None
    """For `match`; by default, the baseline's answer."""
    context: JsonPath | None = None
    """For `quotes`: the part of the request that they must come from."""

    failure: Label | None = None
    severity: Severity = "medium"
    owner: Label | None = None
    limit: Share = 0.05
    """On the net rise in the share of answers that fail it. A critical grader has none."""
    fixtures: Fixtures = Fixtures()

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in FAILURE_TYPES) != 1:
            raise ValueError(f"give exactly one of {', '.join(FAILURE_TYPES)}")
        if self.reference is not None and not self.match:
            raise ValueError("`reference` goes with `match`")
        if self.context and not self.quotes:
            raise ValueError("`context` goes with `quotes`")
        if isinstance(self.json_schema, dict):
            compile_schema(self.json_schema)
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in FAILURE_TYPES if getattr(self, kind) is not None)

    @property
    def failure_type(self) -> str:
        return self.failure or FAILURE_TYPES[self.kind]

    @property
    def is_critical(self) -> bool:
        return self.severity == "critical"

    @property
    def reads_fragments(self) -> bool:
        """Of a part of an answer, one can only say that it holds what it must not."""
        return bool(self.forbidden and not self.path)

    @property
    def needs_baseline(self) -> bool:
        return bool(self.match) and self.reference is None
