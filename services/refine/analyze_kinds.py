"""Names each way in which an answer can fail: its type, its layer and its owner."""

from msgspec import Struct

from ..core.model.report import Outcome
from ..gate.marking import RAISED
from ..gate.setup import Subject

REFERENCE = "reference"

_OF_A_CALL = {
    "timed out": ("timeout", "transport"),
    "no whole answer": ("broken_answer", "transport"),
    "too large": ("oversize", "transport"),
    "unreadable": ("unreadable", "format"),
}
_LAYERS = {"json_schema": "format", "labels": "format", "length": "format", "tools": "tool"}


class Kind(Struct, frozen=True, gc=False):
    failure: str
    layer: str
    owner: str | None


def kind_of(subject: Subject, expected: tuple[str, ...], outcome: Outcome, failure: str) -> Kind:
    """`failure` is one of the outcome's."""
    policy, name = subject.policy, culprit(failure)
    if spec := policy.graders.get(name):
        return Kind(
            spec.failure_type, _LAYERS.get(spec.kind, "content"), spec.owner or policy.owner
        )
    if judge := policy.judges.get(name):
        return Kind(judge.failure_type, "content", judge.owner or policy.owner)
    if failure == REFERENCE:
        return Kind(*_of_an_answer(subject, expected, outcome.actual), policy.owner)
    if failure.startswith("status "):
        return Kind(failure.replace(" ", "_"), "transport", policy.owner)
    return Kind(*_OF_A_CALL.get(failure, (failure, "content")), policy.owner)


def culprit(failure: str) -> str:
    """Of `NAME raised KeyError`, the grader's name. Any other failure is its own name."""
    return failure.rpartition(RAISED)[0] or failure


def _of_an_answer(subject: Subject, expected: tuple[str, ...], actual: str) -> tuple[str, str]:
    if not (verdicts := subject.policy.verdicts):
        return "wrong_answer", "content"
    # Of both releases, or the layer would tell which of them failed.
    rules = [release.manifest.verdict for release in subject.releases.values()]
    layer = "threshold" if all(rule and rule.thresholds for rule in rules) else "verdict"
    enforces = actual in verdicts.enforcing
    if any((label in verdicts.enforcing) == enforces for label in expected):
        return "wrong_severity", layer
    return "overblocking" if enforces else "missed_enforcement", layer
