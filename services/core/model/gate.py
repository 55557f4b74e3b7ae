"""What a policy asks of a release on golden data."""

import json
from typing import Annotated, Any

from pydantic import AfterValidator, Field, JsonValue

from . import dataset
from .base import Fraction, Frozen, Label, Route, Seconds
from .slicing import READ_OFF, WRITE_OFF

MIN_ROWS = dataset.MIN_ROWS
MAX_WEAKENING = 0.10
"""No policy or flag changes these two."""


def _slice(text: str) -> str:
    name, _, value = text.partition("=")
    if not (name and value):
        raise ValueError(f"{text!r} is not a slice like category=fraud")
    return text


def _holds_input(body: Any) -> Any:
    if '"$input"' not in json.dumps(body):
        raise ValueError('give "$input" as the value of the field that takes the prompt')
    return body


class GateRules(Frozen):
    required: bool = True
    """Whether a rollout needs a passing report."""
    max_age: Annotated[Seconds, Field(ge=1)] = 7 * 86_400
    dataset: Annotated[str, Field(pattern="^[0-9a-f]{12,64}$")] | None = None
    """The start of the digest of the only version that counts."""

    route: Route | None = None
    body: Annotated[dict[str, JsonValue], AfterValidator(_holds_input)] | None = None
    model_off: dict[str, JsonValue] = {}
    """The fields that tell a release to answer without its model."""
    trials: Annotated[int, Field(ge=1, le=20)] = 1
    retries: Annotated[int, Field(ge=0, le=10)] = 2
    concurrency: Annotated[int, Field(ge=1, le=1_000)] = 16
    max_spend: Annotated[float, Field(gt=0)] = 20

    min_rows: Annotated[int, Field(ge=MIN_ROWS)] = MIN_ROWS
    min_slice_rows: Annotated[int, Field(ge=1)] = 10
    coverage: Annotated[Fraction, Field(gt=0)] = 1
    floor: Fraction | None = None
    slice_floor: Fraction | None = None
    critical: tuple[Annotated[Label, AfterValidator(_slice)], ...] = ()
    """The dataset's own slices that are critical, beside the policy's."""
    margin: Annotated[Annotated[Fraction, Field(gt=0)] | None, READ_OFF, WRITE_OFF] = 0.01
    errors: Fraction = 0.01
    p95: Annotated[Seconds, Field(gt=0)] | None = None
    cost_per_row: Annotated[float, Field(gt=0)] | None = None
