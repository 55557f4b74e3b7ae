"""Bounds on a share, which hold however often they are read."""

import math
from functools import lru_cache

_ALTERNATIVES = {0.0: 0.3, 0.25: 0.2, 0.5: 0.2, 0.75: 0.15, 0.9: 0.1, 0.97: 0.05}
"""What the share may really be, as a part of the one being tested, each with its stake."""


@lru_cache(maxsize=4096)
def at_most(k: int, n: int, alpha: float) -> float:
    """The least share that k of n rules out, by a mixture of likelihood ratios."""

    def is_ruled_out(share: float) -> bool:
        logs = [
            math.log(stake)
            + (k and k * math.log(part))
            + (n - k) * math.log((1 - part * share) / (1 - share))
            for part, stake in _ALTERNATIVES.items()
            if part or not k
        ]
        top = max(logs)
        return top + math.log(sum(math.exp(x - top) for x in logs)) >= -math.log(alpha)

    low, high = k / n if n else 1.0, 1.0
    while high - low > 1e-4:
        middle = (low + high) / 2
        low, high = (low, middle) if is_ruled_out(middle) else (middle, high)
    return high


def at_least(k: int, n: int, alpha: float) -> float:
    return 1 - at_most(n - k, n, alpha)
