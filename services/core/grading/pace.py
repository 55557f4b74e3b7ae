"""Places a pair's timings against how long the baseline has been taking."""

import random
from bisect import bisect_left
from collections import deque
from collections.abc import Hashable

from ..model.evidence import QUANTILES, Timing

SLACK = 0.05
"""Seconds. A smaller difference is within the noise of measuring from two processes."""

_WINDOW, _REFRESH = 200, 20
_MAX_GROUPS = 2_000


class _Recent:
    def __init__(self) -> None:
        self.marks: dict[str, float] = {}
        self._times: deque[float] = deque(maxlen=_WINDOW)
        self._seen = 0

    def add(self, seconds: float) -> None:
        self._times.append(seconds)
        self._seen += 1
        if self._seen % _REFRESH == 0:
            ordered = sorted(self._times)
            self.marks = {q: ordered[int(at * len(ordered)) - 1] for q, at in QUANTILES.items()}


class Pace:
    """The marks come only from earlier pairs, which keeps the test valid whatever they are."""

    def __init__(self, check: str, ratios: tuple[float, ...]) -> None:
        self._check, self._ratios = check, ratios
        self._all = _Recent()
        self._groups: dict[Hashable, _Recent] = {}

    def cells(
        self, group: tuple[Hashable, bool], baseline: float, candidate: float, slack: float
    ) -> list[str]:
        """A group is the pair's slices and who served it. Each has its own marks."""
        baseline += random.random() * 1e-6  # So that equal times fall on both sides of a mark.
        own = self._groups.get(group)
        if own is None and len(self._groups) < _MAX_GROUPS:
            own = self._groups[group] = _Recent()
        live = self._groups.get((group[0], False))
        live_marks = live.marks if live else {}
        cells = []
        for quantile, mark in ((own and own.marks) or live_marks or self._all.marks).items():
            # A live call may do work that a mirrored one spares, for either release.
            allowed = max(mark, live_marks.get(quantile, 0))
            slower = candidate if candidate > allowed + slack else min(candidate, allowed * 1.0001)
            passed = bisect_left(self._ratios, slower / allowed)
            cells.append(Timing.cell(self._check, quantile, baseline > mark, passed))
        self._all.add(baseline)
        if own:
            own.add(baseline)
        return cells


class MirrorDelay:
    """How much longer the baseline itself has lately taken when mirrored than live.

    Mirrored calls come in bursts, and often go to a smaller deployment.
    """

    FEWEST = 5
    """Measurements. Among fewer, one stalled live call would hide a delay."""
    EVERY = 30
    """Pairs, once it has the fewest."""

    def __init__(self) -> None:
        self.seconds: float | None = None
        """None until it has been measured."""
        self._recent: deque[float] = deque(maxlen=9)
        self._asked, self._passed, self._measured_until = 0, 0, 0.0

    def measures(self, began: float, ended: float, *, anyway: bool) -> bool:
        """Whether to mirror to the baseline a call that it served live between these times."""
        # One stall slows every call under way, so the first that it asks for must not overlap.
        is_early = self._asked < self.FEWEST and began >= self._measured_until
        if anyway or is_early or self._passed >= self.EVERY:
            self._asked, self._passed, self._measured_until = self._asked + 1, 0, ended
            return True
        self._passed += 1
        return False

    def add(self, longer_by: float) -> None:
        self._recent.append(longer_by)
        if len(ordered := sorted(self._recent)) < self.FEWEST:
            return
        # A model's times differ either way by chance, so nearly all must agree that there is one.
        self.seconds = 1.5 * ordered[len(ordered) * 3 // 4] if ordered[len(ordered) // 5] > 0 else 0
