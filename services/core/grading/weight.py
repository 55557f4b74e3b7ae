"""Limits what one unit can weigh in the checks of quality, so that no user decides a rollout."""

from ..model.evidence import Weight

_TOWARD_BREACH, _TOWARD_CLEAR = 3, 10
"""For each enforced pair that a unit may add, how many pairs of any kind."""
_MAX_UNITS = 100_000


class UnitCap:
    """It never sees the candidate's verdict, so what it keeps is a fair sample."""

    def __init__(self, enforced_per_minute: float | None) -> None:
        self._cap = enforced_per_minute
        self._minute = 0
        self._pairs: dict[str, int] = {}
        self._enforced: dict[str, int] = {}

    def weigh(self, unit: str, enforced: bool, now: float) -> int:
        if not (unit and self._cap):
            return Weight.FULL
        if now // 60 != self._minute or len(self._pairs) >= _MAX_UNITS:
            self._minute, self._pairs, self._enforced = int(now // 60), {}, {}
        weight = Weight.FULL
        nth = self._pairs[unit] = self._pairs.get(unit, 0) + 1
        if nth > _TOWARD_BREACH * self._cap:
            weight = Weight.PAST_ANY if nth > _TOWARD_CLEAR * self._cap else Weight.PAST_BREACH
        if enforced:
            nth = self._enforced[unit] = self._enforced.get(unit, 0) + 1
            if nth > self._cap:
                weight |= Weight.PAST_ENFORCED
        return weight
