"""A check on a PromQL query, and what its readings have shown so far."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ..words import suggestion
from .base import BaseUrl, CredentialName, Frozen, Seconds

QUERY_TIMEOUT = 10

_NAMES = ("release", "baseline", "service")
_PLACEHOLDER = re.compile(r"\$(?:\{(\w+)\}|(\w+))")
_TEXT = re.compile(
    r"""\#.*|(?P<regex>[=!]~\s*)?(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`)"""
)  # A comment, or a string with the operator that makes it a pattern.


def _query(text: str) -> str:
    if bare := _PLACEHOLDER.search(_TEXT.sub(" ", text)):
        raise ValueError(
            f'{bare[0]} is outside quotes; a placeholder goes in a string, as in release="$release"'
        )
    for found in _PLACEHOLDER.finditer(text):
        name = found[1] or found[2]
        if name not in _NAMES and "label_replace" not in text:  # Which has a $ of its own.
            hint = suggestion(name, _NAMES) or "; there are $release, $baseline and $service"
            raise ValueError(f"{found[0]} is no placeholder{hint}")
    return text


class Monitor(Frozen):
    url: BaseUrl
    query: Annotated[str, Field(min_length=1, max_length=10_000), AfterValidator(_query)]
    max: float | None = None
    min: float | None = None
    duration: Seconds = Field(60, alias="for")
    every: Annotated[Seconds, Field(ge=1, le=3_600)] = 10
    credential: CredentialName | None = None

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if (self.max is None) == (self.min is None):
            raise ValueError("give either `max` or `min`; for both, write two monitors")
        return self

    @property
    def limit(self) -> float:
        return next(limit for limit in (self.max, self.min) if limit is not None)

    @property
    def stale_after(self) -> float:
        return 3 * self.every + QUERY_TIMEOUT

    def excess(self, value: float) -> float:
        """Above zero when the value is past the limit."""
        return value - self.limit if self.min is None else self.limit - value

    def query_for(self, **names: str) -> str:
        """A name can hold no quote or backslash, and of a pattern's special characters only '.'."""

        def fill(text: re.Match[str]) -> str:
            dot = "[.]" if text["regex"] else "."
            values = {key: name.replace(".", dot) for key, name in names.items()}
            return _PLACEHOLDER.sub(lambda at: values.get(at[1] or at[2], at[0]), text[0])

        return _TEXT.sub(fill, self.query)


class Reading(Frozen):
    """A monitor's latest reading, at the end of an unbroken run of readings on the same side."""

    at: float
    side: Literal["within", "past", "unknown"]
    value: float | None = None
    problem: str | None = None
    """Why there is no value."""
    since: float
    n: int = 1

    def after(self, previous: "Reading | None", monitor: Monitor) -> "Reading":
        if previous and previous.side == self.side and self.at - previous.at <= monitor.stale_after:
            return self.model_copy(update={"since": previous.since, "n": previous.n + 1})
        return self
