"""Reads a row's reference. A label that is not known is never taken for one that is."""

import re

from ..core.errors import BadInput
from ..core.model.dataset import ALLOWING, ENFORCING, Row
from .options import COMMON_VERDICTS, Options
from .problems import BadRow

OR = "|"
"""Between several acceptable answers in one cell."""


def is_to_allow(row: Row) -> bool:
    """Whether it expects what a line of a TXT file does."""
    labels = {label.casefold() for label in row.references}
    return bool(labels) and labels <= {ALLOWING, "allow", "bypass"}


class Labels:
    def __init__(self, options: Options) -> None:
        self._are_answers = options.answers
        known = (*(options.verdicts or COMMON_VERDICTS), ALLOWING, ENFORCING)
        self.listed = ", ".join(known)
        self._meanings: dict[str, tuple[str, ...]] = {}
        if not options.answers:
            self._meanings = {label.casefold(): (label,) for label in known}
        mapped = {}
        for label, meaning in options.labels.items():
            parts = [part.strip() for part in meaning.split(OR)]
            if not options.answers and any(p.casefold() not in self._meanings for p in parts):
                raise BadInput(f"--label {label}={meaning}: the verdicts are {self.listed}")
            mapped[label.strip().casefold()] = self.read(parts)
        self._meanings |= mapped

    def read(self, labels: list[str], *, is_secret: bool = False) -> tuple[str, ...]:
        found: list[str] = []
        for label in labels:
            found += self._meanings.get(label.strip().casefold()) or self._other(label, is_secret)
        return tuple(dict.fromkeys(found))

    def unknown(self, labels: tuple[str, ...]) -> list[str]:
        if self._are_answers:
            return []
        return [label for label in labels if label.casefold() not in self._meanings]

    def _other(self, label: str, is_secret: bool) -> tuple[str, ...]:
        if not label.strip():
            return ()
        if self._are_answers:
            return (label,)
        if len(parts := re.split(r"[|,;]", label)) > 1 and all(map(str.strip, parts)):
            return self.read(parts, is_secret=is_secret)
        shown = "LABEL" if is_secret else label.strip()[:40]
        raise BadRow(
            f"unknown label{'' if is_secret else f' {shown!r}'}; the verdicts are {self.listed}. "
            f"Correct it, or say what it means: --label '{shown}={ENFORCING}' or ={ALLOWING}. "
            "Name verdicts of your own with --verdicts, or pass --answers for free text"
        )
