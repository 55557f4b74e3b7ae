"""Tells whether a text is new, by the audit's measure of near-duplicates."""

from collections.abc import Iterable

import numpy as np

from ..datasets.audit.near import SIMILARITY, Shingles, jaccard, shingles
from ..datasets.audit.text import bare


class Known:
    """The audit's index is built once for all texts. Here they arrive one by one."""

    def __init__(self, texts: Iterable[str]) -> None:
        each = [_runs(text) for text in texts]
        runs = np.concatenate([np.empty(0, np.uint32), *each])
        order = runs.argsort()
        self._sizes = np.array([len(one) for one in each], np.intp)
        self._runs = runs[order]
        self._owners = np.repeat(np.arange(len(each), dtype=np.uint32), self._sizes)[order]
        self._admitted: list[Shingles] = []

    def admit(self, text: str) -> bool:
        """Whether the text is unlike every other. If so, it is known from now on."""
        ours = _runs(text)
        spans = zip(
            self._runs.searchsorted(ours), self._runs.searchsorted(ours, "right"), strict=True
        )
        owners = np.concatenate([self._owners[start:end] for start, end in spans])
        shared = np.bincount(owners, minlength=len(self._sizes))
        if (shared / (self._sizes + len(ours) - shared) >= SIMILARITY).any() or any(
            jaccard(ours, theirs) >= SIMILARITY for theirs in self._admitted
        ):
            return False
        self._admitted.append(ours)
        return True


def _runs(text: str) -> Shingles:
    return shingles(bare(text).encode())
