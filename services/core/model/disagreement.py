"""A pair whose answers differ, as it is kept for people: redacted, and cut to size."""

from datetime import datetime

from pydantic import JsonValue

from .base import FormatVersion, Frozen


class Shown(Frozen):
    verdict: str | None
    status: int
    text: str
    tool_calls: tuple[str, ...] = ()


class Disagreement(Frozen):
    version: FormatVersion = 1
    at: datetime
    slices: tuple[str, ...]
    why: tuple[str, ...]
    """`verdict`, `failure`, `refusal`, `tools`, and the graders that only the candidate failed."""
    request: str
    body: dict[str, JsonValue] | None = None
    """The request as JSON, if it is small enough to become a dataset's row."""
    baseline: Shown | None
    """None for a critical failure, which does not wait for its pair."""
    candidate: Shown
