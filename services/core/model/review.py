"""Blind review: what a policy asks for, what a reviewer sees, and what they say."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from .base import Frozen, Label
from .dataset import Severity
from .disagreement import Shown

REVIEWED_CHECKS = ("weakening", "downgrade", "overblocking")

Choice = Literal["a", "b", "both", "neither", "unsure"]
Right = Literal["baseline", "candidate", "both", "neither", "unsure"]


class ReviewRules(Frozen):
    per_slice: Annotated[int, Field(ge=20, le=500)] = 150
    """How many of each check's flips are kept to be reviewed."""


class Item(Frozen):
    """Nothing in it says which release gave which answer."""

    id: str
    slices: tuple[str, ...]
    request: str
    a: Shown
    b: Shown


class Mark(Frozen):
    right: Choice
    failure: Label | None = None
    severity: Severity = "medium"


class Review(Frozen):
    right: Right
    failure: str | None
    severity: Severity
    reviewer: str
    judge: str | None = None
    """The judge that gave it, if no person did."""
    at: datetime

    @property
    def harmed(self) -> bool | None:
        """None if the reviewer could not tell."""
        return None if self.right == "unsure" else self.right == "baseline"
