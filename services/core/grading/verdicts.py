"""Reads a release's answer as one of the policy's verdicts."""

from collections.abc import Callable
from typing import Any

from ..model.base import compile_pattern
from ..model.events import Answer
from ..model.evidence import FAILED, REJECTED
from ..model.manifest import VerdictRule
from ..model.policy import Policy
from ..protocols import json_body
from ..protocols.encoding import MAX_ANSWER, decode

_OUR_FAULT = frozenset({401, 403, 404, 405, 408, 429})
"""The 4xx that speak of the release or its quota, where the rest speak of the request."""


class VerdictReader:
    def __init__(self, policy: Policy, rule: VerdictRule | None) -> None:
        self._timeout = policy.timeout
        self._ranks = policy.verdicts.ranks if policy.verdicts else {}
        self._rule = rule if policy.verdicts else None
        self._find = json_body.finder(rule.path) if rule and rule.path else None
        if self._rule:
            self._label = _labeller(self._rule, self._ranks)

    def rank(self, answer: Answer) -> int:
        """The verdict's rank, or FAILED or REJECTED. Nothing unreadable passes as a verdict."""
        if 400 <= answer.status < 500 and answer.status not in _OUR_FAULT:
            return REJECTED
        if not 200 <= answer.status < 300 or answer.seconds > self._timeout:
            return FAILED
        if (body := decode(answer.body, answer.encoding, MAX_ANSWER)) is None:
            return FAILED
        if answer.content_type.startswith("text/html") and json_body.parse(body) is None:
            return FAILED  # An error or sign-in page from something in front of the release.
        value = self._find(json_body.parse(body)) if self._find else body.decode(errors="replace")
        if not self._rule:
            return FAILED if value is None else 0
        label = self._label(value)
        return FAILED if label is None else self._ranks.get(label.strip().casefold(), FAILED)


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

    return by_score if thresholds else by_pattern if patterns else by_name
