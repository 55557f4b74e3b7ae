"""Blind review: what a policy asks for, what a reviewer sees, and what they say."""

from datetime import datetime
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from .base import Frozen, Label
from .dataset import Severity
from .disagreement import Shown

REVIEWED_CHECKS = ("weakening", "downgrade", "overblocking")

Choice = Literal["a", "b", "both", "neither", "unsure"]
ItemId = Annotated[str, Field(max_length=100, pattern="^[0-9a-z.-]+$")]
Right = Literal["baseline", "candidate", "both", "neither", "unsure"]


def subject(check: str, slice_name: str) -> str:
    """Names one check's flips in one slice."""
    return f"{check}|{slice_name}"


class ReviewRules(Frozen):
    per_slice: Annotated[int, Field(ge=20, le=500)] = 150
    """How many of each check's flips are kept to be reviewed."""


class Count(NamedTuple):
    """Of one subject's flips, in the random order in which they were dealt."""

    dealt: int = 0
    harmful: int = 0
    harmless: int = 0
    behind: int = 0
    """Later flips that drew a place among those dealt. Without them, those are of the past."""


class Item(Frozen):
    """Nothing in it says which release gave which answer."""

    id: str
    slices: tuple[str, ...]
    request: str
    a: Shown
    b: Shown


class Turn(Frozen):
    item: Item | None
    """None if nothing is left to review."""
    needed: str | None
    """What the rollout waits for from review, if anything."""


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

    def harmed(self, subject: str) -> bool | None:
        """None if it does not say. A weakening that neither got right may have needed more."""
        if self.right == "unsure" or (self.right == "neither" and subject.startswith("weakening|")):
            return None
        return self.right == "baseline"
