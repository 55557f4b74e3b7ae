"""When fresh gamblers join, and with what stake. All stakes together are at most 1.

Running totals would let a release that turns bad late hide behind its good start. So a gambler
joins at each step, and within a step at each epoch, and sees only what came after.
"""

import numpy as np

from .betting import Floats

_SECONDS, _PAIRS = 2, 50
_FIRST, _STEPS, _EPOCHS = 0.45, 0.35, 0.2
_HALF_SPENT_AFTER_STEPS, _HALF_SPENT_AFTER_EPOCHS = 4, 300


def is_due(seconds: float, pairs: float) -> bool:
    """Whether a new epoch begins, given what has passed since the last one began."""
    return seconds >= _SECONDS and pairs >= _PAIRS


def is_kept(epoch: int, latest: int) -> bool:
    """Old epochs thin out, so a few reach any distance back. To drop one forfeits its stake."""
    return latest - epoch < 3 * (epoch & -epoch)


def log_stakes(step: int, epochs: list[int]) -> Floats:
    """Of the gamblers of steps 0 to `step`, and then of these epochs, which are numbered from 1."""
    stakes = [
        _FIRST,
        *(_STEPS * _tapering(n, _HALF_SPENT_AFTER_STEPS) for n in range(1, step + 1)),
        *(_EPOCHS * _tapering(n, _HALF_SPENT_AFTER_EPOCHS) for n in epochs),
    ]
    logs: Floats = np.log(stakes)
    return logs


def _tapering(n: int, half: int) -> float:
    """Sums to 1 over n = 1, 2, 3 and so on."""
    return half / ((n + half - 1) * (n + half))
