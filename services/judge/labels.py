"""A row that people labelled, and the words in which a label may be written."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from ..core.grading.graders import normalised
from ..core.model.judges import JudgeSpec

PASS, FAIL = "pass", "fail"

_OF_AN_ANSWER = {PASS: "passed passes yes true good", FAIL: "failed fails no false bad"}
_OF_A_PAIR = {"first": "a", "second": "b", "tie": "both neither equal same"}


class Labelled(Struct, frozen=True, kw_only=True):
    line: int
    request: str = ""
    answers: tuple[str, ...] = ()
    """One for a rubric, and two for a pairwise judge."""
    rubric: str | None = None
    reference: tuple[str, ...] = ()
    label: str | None = None
    """The settled one; None while people are split."""
    people: tuple[str, ...] = ()
    critical: bool = False
    recorded: str | None = None
    """A grade that the judge gave earlier, if it is readable."""


def spellings(spec: JudgeSpec) -> dict[str, str]:
    """Each label, by every normalised way to write it."""
    words = _OF_AN_ANSWER if spec.rubric else _OF_A_PAIR
    known = {word: label for label, rest in words.items() for word in (label, *rest.split())}
    known |= {f"{grade}{end}": grade for grade in spec.grades for end in (".0", ",0", ".00")}
    return known | {normalised(grade): grade for grade in spec.grades}


def outcome(spec: JudgeSpec, label: str) -> str:
    """A rubric's grade as pass or fail; any other label as it is."""
    if label not in spec.grades:
        return label
    return PASS if spec.passes(label) else FAIL


def majority(labels: Iterable[str]) -> str | None:
    votes = Counter(labels)
    return next((label for label, n in votes.items() if 2 * n > votes.total()), None)
