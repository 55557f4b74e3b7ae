"""A measured figure, beside its target."""

import math
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        high_enough = self.at_least is None or self.value >= self.at_least
        return high_enough and (self.at_most is None or self.value <= self.at_most)

    def __str__(self) -> str:
        line = f"  {self.name:<58}{_number(self.value):>9} {self.unit:<6}"
        for words, limit in (("at least", self.at_least), ("at most", self.at_most)):
            if limit is not None:
                line += f"{f'{words} {_number(limit)}':<18}{'met' if self.met else 'MISSED'}"
        return line.rstrip()


class Invalid(Exception):
    """The run did not do what it set out to measure, so it has no figure."""


def percentile(values: Iterable[float], percent: float) -> float:
    """By nearest rank, so it is always a value that was seen."""
    if not (ordered := sorted(values)):
        raise Invalid("nothing was measured")
    return ordered[math.ceil(len(ordered) * percent / 100) - 1]


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
