"""Reads a release's answer as one of the policy's verdicts."""

from collections.abc import Callable
from typing import Any

from ..model.base import compile_pattern
from ..model.evidence import FAILED
from ..model.manifest import VerdictRule
from ..protocols import json_body
from ..protocols.base import Reply
from .lookup import locator


class VerdictReader:
    def __init__(self, ranks: dict[str, int], rule: VerdictRule | None) -> None:
        """`ranks` has each label, case folded. With none, any readable answer has rank 0."""
        self._ranks, self._rule = ranks, rule if ranks else None
        self._locate = locator(rule.path) if rule and rule.path else None
        if self._rule:
            self._label = _labeller(self._rule, self._ranks)

    def value(self, reply: Reply) -> Any:
        """The part of the answer that the rule reads."""
        return self._locate(reply) if self._locate else reply.text

    def rank(self, reply: Reply) -> int:
        """The verdict's rank, or FAILED if there is none to read."""
        value = self.value(reply)
        if not self._rule:
            label, readable = None, value is not None
        elif reply.refused and self._rule.refusal:
            label, readable = self._rule.refusal, False
        else:
            label, readable = self._label(value), False
        if label is not None and (rank := self._ranks.get(label.strip().casefold())) is not None:
            return rank
        # A turn that only calls tools has enforced nothing, and is a proper answer.
        return 0 if readable or (reply.tool_calls and not reply.text.strip()) else FAILED


def _labeller(rule: VerdictRule, ranks: dict[str, int]) -> Callable[[Any], str | None]:
    thresholds = sorted(((at, label) for label, at in rule.thresholds.items()), reverse=True)
    strictest_first = sorted(rule.patterns, key=lambda label: -ranks.get(label.casefold(), 0))
    patterns = [(compile_pattern(rule.patterns[label]), label) for label in strictest_first]
    renames = {theirs.casefold(): ours for theirs, ours in rule.labels.items()}

    def by_score(value: Any) -> str | None:
        if type(value) not in (int, float):
            return None
        return next((label for at, label in thresholds if value >= at), rule.otherwise)

    def by_pattern(value: Any) -> str | None:
        if not isinstance(value, str) or not value.strip():
            return None
        return next((label for pattern, label in patterns if pattern.search(value)), rule.otherwise)

    def by_name(value: Any) -> str | None:
        text = json_body.as_text(value)
        return renames.get(text.strip().casefold(), text) if text and renames else text

    return by_score if thresholds else by_pattern if rule.otherwise else by_name
