"""Turns counted cells into each test's outcomes."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ..model.evidence import Evidence, Key, skipped
from ..model.policy import Policy
from . import epochs
from .betting import Floats
from .checks import Series, Test

BASELINE, CANDIDATE = 0, 1
"""Who served."""
POOLED, LIVE = 0, 1
"""At 1% live, a fault that shows only live drowns among all pairs, so both scopes are tested."""
BASELINE_BAD = 3
"""After the three outcomes comes a fourth count: how often the baseline itself did badly."""

_AT_ONCE, _ONCE_SETTLED, _TOWARD_CLEAR = range(3)
_ENOUGH = 50
"""Live answers of the baseline, for a step to have a failure rate of its own."""


class Counted(NamedTuple):
    """Evidence as arrays, by [who served, step, slice, cell]."""

    everything: Floats
    settled: Floats
    epochs: dict[int, Floats]
    """What `Scorer.epoch` made of the start of each epoch of the last step."""


class Scores(NamedTuple):
    against: Floats
    """By [scope, window, test, outcome]. A window runs from a step or an epoch until now."""
    stakes: Floats
    """The log of each window's."""
    favouring: Floats
    """Settled, by [step, test, outcome]."""
    arms: Floats
    """Settled, by [who served, step, test, count], with the callers turned away as failures."""


class Scorer:
    def __init__(self, policy: Policy, tests: list[Test]) -> None:
        self.slices = {name: n for n, name in enumerate(policy.slice_names)}
        self.cells: dict[str, int] = {}
        self._policy, self._asked = policy, len(tests)
        # Weakening needs its slice's failure rates even where `errors` is off.
        unwatched = {t.slice for t in tests if t.check == "weakening"}
        unwatched -= {t.slice for t in tests if t.check == "errors"}
        tests = [*tests, *(Test(Series("errors"), name, 0) for name in sorted(unwatched))]
        self._series = list(dict.fromkeys(test.series for test in tests))
        place = {series: n for n, series in enumerate(self._series)}
        places = [self.slices[t.slice] * len(place) + place[t.series] for t in tests]
        self._places = 4 * np.array(places, int) + np.arange(4)[:, None]
        self._weights = np.zeros((3, 0, len(self._series) * 4))
        rows = {(test.check, test.slice): row for row, test in enumerate(tests)}
        failing = [name for name in self.slices if ("errors", name) in rows]
        self._errors = np.array([rows["errors", name] for name in failing], int)
        self._failing = np.array([self.slices[name] for name in failing], int)
        # Failures count in two checks, and each borrows its slice's background from `errors`.
        borrowers = [
            (rows[c, s], n)
            for n, s in enumerate(failing)
            for c in ("errors", "weakening")
            if (c, s) in rows
        ]
        self._borrowers, self._lenders = np.array(borrowers, int).reshape(-1, 2).T
        self._epochs: dict[int, tuple[object, Floats]] = {}
        self.learn([skipped("unauthorized")])

    def learn(self, cells: Iterable[str]) -> None:
        """Give each cell a place on the arrays' last axis."""
        for cell in sorted(set(cells) - self.cells.keys()):
            weights = np.zeros((3, len(self._series), 4))
            for n, series in enumerate(self._series):
                if score := series.score(cell, self._policy):
                    plane = _ONCE_SETTLED if score.must_settle else _AT_ONCE
                    if score.toward_breach is not None:
                        weights[plane, n, score.toward_breach + 1] = 1
                    weights[_TOWARD_CLEAR, n, score.toward_clear + 1] = 1
                    weights[[plane, _TOWARD_CLEAR], n, BASELINE_BAD] = score.baseline_bad
            self.cells[cell] = len(self.cells)
            self._weights = np.concatenate([self._weights, weights.reshape(3, 1, -1)], axis=1)

    def tabulate(self, evidence: Evidence, step: int) -> Counted:
        self.learn({key.cell for key in evidence.counts})
        known, self._epochs = self._epochs, {}
        for number, start in evidence.epochs.items():
            if start.step == step:
                held, scored = known.get(number, (None, None))
                if held is not start or scored is None:
                    scored = self.epoch(self._dense(start.settled, step)[:, step])
                self._epochs[number] = start, scored
        starts = {number: scored for number, (_, scored) in self._epochs.items()}
        return Counted(
            self._dense(evidence.counts, step), self._dense(evidence.settled, step), starts
        )

    def epoch(self, settled: Floats) -> Floats:
        """From one step's settled counts, by [who served, slice, cell], as an epoch begins."""
        return self._by_test(settled @ (self._weights[_AT_ONCE] + self._weights[_ONCE_SETTLED]))

    def score(self, counted: Counted) -> Scores:
        weights, steps = self._weights, counted.settled.shape[1]
        # As one block, the allocator keeps it between looks. Apart, they are paged in each time.
        block = np.empty((2 * (3 * steps + len(counted.epochs)), *self._places.shape))
        by_step, arms, windows = (
            part.reshape(2, len(part) // 2, *self._places.shape).swapaxes(2, 3)
            for part in (block[: 2 * steps], block[2 * steps : 4 * steps], block[4 * steps :])
        )
        by_slice = counted.everything @ weights[_AT_ONCE]
        by_slice += counted.settled @ weights[_ONCE_SETTLED]
        self._by_test(by_slice, by_step)
        self._by_test(np.matmul(counted.settled, weights[_TOWARD_CLEAR], out=by_slice), arms)
        windows[:, steps - 1] = by_step[:, -1]
        for step in reversed(range(steps - 1)):
            np.add(windows[:, step + 1], by_step[:, step], out=windows[:, step])
        for n, start in enumerate(counted.epochs.values(), steps):
            np.subtract(by_step[:, -1], start, out=windows[:, n])
            if windows[:, n].min() < 0:  # Redis has lost counts since that epoch began.
                windows[:, n] = 0
        favouring = arms[..., :3].copy(order="K")
        if self._errors.size:
            self._allow_for_background(counted, windows, favouring, arms)
        windows[POOLED] += windows[LIVE]  # Until here, it held only what the baseline served.
        favouring[BASELINE] += favouring[CANDIDATE]
        stakes = epochs.log_stakes(steps - 1, list(counted.epochs))
        asked = slice(self._asked)
        return Scores(
            windows[:, :, asked, :3], stakes, favouring[BASELINE, :, asked], arms[:, :, asked]
        )

    def _allow_for_background(
        self, counted: Counted, windows: Floats, favouring: Floats, arms: Floats
    ) -> None:
        """A live call meets quotas, expired tokens and impatient clients that a mirror never does.

        Left alone, those would count against the candidate in every pair that it served, and for
        it in the rest. So we allow for how much more often the baseline fails live than mirrored.
        """
        turned_away = counted.settled[BASELINE, ..., self.cells[skipped("unauthorized")]]
        if turned_away.any():
            for column in (1, BASELINE_BAD):
                arms[BASELINE, :, :, column][:, self._errors] += turned_away[:, self._failing]
        by_step = of_tests(arms, self._errors)
        served = by_step[..., 0] + by_step[..., 1] + by_step[..., 2]
        likely, high = _excess(by_step)
        for step in range(1, len(likely)):  # At 100%, the last that is known of the baseline.
            unknown = served[BASELINE, step] < _ENOUGH
            likely[step, unknown] = likely[step - 1, unknown]
            high[step, unknown] = np.maximum(high[step], high[step - 1])[unknown]
        # A step's window is allowed its steps' rates, as far as the candidate served in each.
        allowed, live = (
            x[::-1].cumsum(axis=0)[::-1] for x in (high * served[CANDIDATE], served[CANDIDATE])
        )
        at_most = _excess(of_tests(windows, self._errors))[1]
        at_most[: len(high)] = np.where(live > 0, allowed / np.maximum(live, 1), high[-1])
        at_most[len(high) :] = np.maximum(at_most[len(high) :], high[-1])
        _shift(windows[CANDIDATE], self._borrowers, at_most[:, self._lenders], source=1, to=0)
        _shift(favouring[CANDIDATE], self._borrowers, likely[:, self._lenders], source=1, to=0)
        _shift(favouring[BASELINE], self._errors, likely, source=0, to=1)

    def _dense(self, counts: Mapping[Key, int], step: int) -> Floats:
        slices, cells = self.slices, self.cells
        dense = np.zeros((2, step + 1, len(slices), len(cells)))
        cell_at = dense.data  # Python sets one number faster through a memoryview.
        for (at, by_candidate, cell, name), n in counts.items():
            if at <= step and name in slices and cell in cells:
                cell_at[by_candidate, at, slices[name], cells[cell]] = n
        return dense

    def _by_test(self, by_slice: Floats, into: Floats | None = None) -> Floats:
        """By [..., test, count]. In memory each count is a row, which is how they are read."""
        flat = by_slice.reshape(*by_slice.shape[:-2], -1)
        out = None if into is None else into.swapaxes(-1, -2)
        return flat.take(self._places, axis=-1, out=out, mode="clip").swapaxes(-1, -2)


def of_tests(counts: Floats, rows: np.ndarray) -> Floats:
    """As `counts[..., rows, :]`, but faster in the layout that scores have."""
    return counts.swapaxes(-1, -2).take(rows, axis=-1).swapaxes(-1, -2)


def _excess(counts: Floats) -> tuple[Floats, Floats]:
    """The baseline's live failure rate less its mirrored one: as it stands, and two errors high."""
    sizes = np.maximum(counts[..., 0] + counts[..., 1] + counts[..., 2], 1)
    live, mirrored = counts[..., BASELINE_BAD] / sizes
    margin = 2 * np.sqrt(np.abs(live * (1 - live)) / sizes[BASELINE])
    return np.maximum(live - mirrored, 0), np.maximum(live - mirrored + margin, 0)


def _shift(counts: Floats, rows: np.ndarray, share: Floats, source: int, to: int) -> None:
    """In these tests, move a share of the pairs from one outcome to another."""
    theirs = of_tests(counts, rows)
    moved = np.minimum(
        share * (theirs[..., 0] + theirs[..., 1] + theirs[..., 2]), theirs[..., source]
    )
    counts[:, rows, source] = theirs[..., source] - moved
    counts[:, rows, to] = theirs[..., to] + moved
