"""How far two sets of labels agree beyond chance."""

import math
from collections import Counter
from collections.abc import Iterable

from ..core.model.judges import Agreement

_Z = 1.96


def agreement(pairs: Iterable[tuple[str, str]]) -> Agreement:
    """Cohen's kappa, with the large-sample interval of Fleiss, Cohen and Everitt (1969)."""
    cells = Counter(pairs)
    if not (n := cells.total()):
        return Agreement(n=0, share=None, kappa=None)
    left, right = Counter[str](), Counter[str]()
    for (a, b), rows in cells.items():
        left[a] += rows
        right[b] += rows
    same = sum(rows for (a, b), rows in cells.items() if a == b)
    by_chance = sum(left[label] * right[label] for label in left)
    if by_chance == n * n:
        return Agreement(n=n, share=1, kappa=None)
    kappa, chance = (same * n - by_chance) / (n * n - by_chance), by_chance / (n * n)
    spread = sum(
        rows / n * ((a == b) - (right[a] + left[b]) / n * (1 - kappa)) ** 2
        for (a, b), rows in cells.items()
    )
    variance = max(spread - (kappa - chance * (1 - kappa)) ** 2, 0) / (n * (1 - chance) ** 2)
    if variance < 1e-12:  # As when all agree. The method then says nothing, and not "exactly".
        return Agreement(n=n, share=same / n, kappa=kappa)
    reach = _Z * math.sqrt(variance)
    lower, upper = max(kappa - reach, -1), min(kappa + reach, 1)
    return Agreement(n=n, share=same / n, kappa=kappa, lower=lower, upper=upper)
