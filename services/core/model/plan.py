"""What a policy can be expected to do with a given traffic."""

from typing import Annotated, Literal

from pydantic import Field

from .base import Frozen, Share

Fate = Literal["rolled back", "held for a person", "promoted"]


class Workload(Frozen):
    rate: Annotated[float, Field(gt=0, le=1e7)]
    """Requests a second on the policy's routes."""
    enforced: Share = 0.1
    """The share of them that the baseline enforces."""
    shares: dict[str, float] = {}
    """Of the traffic, by slice. Without them, a slicing's values are taken to be equally common."""


class StagePlan(Frozen):
    stage: str
    seconds: float | None
    """None if it would never end by itself."""
    waits_on: str
    asks_a_person: bool


class Harm(Frozen):
    fault: str
    fate: Fate
    stage: str
    seconds: float
    requests_exposed: int
    """No more users than that are exposed."""


class Plan(Frozen):
    workload: Workload
    stages: tuple[StagePlan, ...]
    seconds_to_promote: float | None
    harms: tuple[Harm, ...]
    undecidable: tuple[str, ...]
    """The slices whose traffic is too thin to be cleared within the rollout."""
    message: str
