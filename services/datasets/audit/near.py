"""Finds near-duplicate texts in about linear time.

Texts are sorted by their MinHash signatures in many orders, as in an LSH forest, and each is
compared with only its next few neighbours. Unlike with LSH buckets, the work for a text is bounded
however many others share its template. Every pair is then verified exactly.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from .text import bare

SIMILARITY = 0.7
"""The Jaccard similarity, over runs of four bytes, from which two texts are near-duplicates."""

Shingles = NDArray[np.uint32]
Places = NDArray[np.intp]

_HASHES, _KEY, _STEP, _NEIGHBOURS, _BITS = 128, 16, 4, 4, 1_024
_SLACK = 0.15
"""Over three standard errors of a signature's estimate."""
_MULTIPLIERS = np.random.RandomState(0).randint(1 << 32, size=_HASHES, dtype=np.uint32) | 1


def shingles(data: bytes) -> Shingles:
    """Each distinct run of four bytes, scrambled one to one. Bytes need no spaces between words."""
    data = (b" " + data + b" ").ljust(4)
    runs: Shingles = np.ndarray(len(data) - 3, "<u4", data, strides=(1,)) * np.uint32(0x9E3779B1)
    runs ^= runs >> 15
    runs.sort()
    return np.concatenate((runs[:1], runs[1:][runs[1:] != runs[:-1]]))


def jaccard(one: Shingles, other: Shingles) -> float:
    shared = len(np.intersect1d(one, other, assume_unique=True))
    return shared / (len(one) + len(other) - shared)


class NearIndex:
    """What it finds depends on the set of texts alone, so a split and its audit agree."""

    def __init__(self, texts: Sequence[str], similarity: float = SIMILARITY) -> None:
        forms = [bare(text).encode() for text in texts]
        places = {form: place for place, form in enumerate(sorted(set(forms)))}
        self.places: Places = np.array([places[form] for form in forms], np.intp)
        """Each text's place in the index. Those that differ only in punctuation share one."""
        self.size = len(places)
        self._similarity = similarity
        self._shingles = [shingles(form) for form in places]
        self._sizes = np.array([len(runs) for runs in self._shingles])
        self._signatures = np.empty((self.size, _HASHES), np.uint8)
        self._parities = np.empty((self.size, _BITS // 64), np.uint64)
        for place, runs in enumerate(self._shingles):
            self._signatures[place] = (runs[:, None] * _MULTIPLIERS).min(axis=0)
            odd = np.bincount(runs >> 22, minlength=_BITS).astype(np.uint8) & 1
            self._parities[place] = np.packbits(odd).view(np.uint64)

    def neighbours(self) -> Iterator[tuple[Places, Places]]:
        """Batches of pairs that may be near. Callers drop those they know enough about."""
        for start in range(0, _HASHES, _STEP):
            keys = self._signatures.take(range(start, start + _KEY), axis=1, mode="wrap")
            order = keys.view(f"S{_KEY}").ravel().argsort(kind="stable")
            for gap in range(1, _NEIGHBOURS + 1):
                yield order[:-gap], order[gap:]

    def near(self, left: Places, right: Places) -> Iterator[tuple[int, int]]:
        """Those of the pairs that are near-duplicates."""
        for start in range(0, len(left), 2_048):  # A batch that fits the processor's cache.
            batch = slice(start, start + 2_048)
            for one, other in zip(*self._plausible(left[batch], right[batch]), strict=True):
                if jaccard(self._shingles[one], self._shingles[other]) >= self._similarity:
                    yield int(one), int(other)

    def _plausible(self, left: Places, right: Places) -> tuple[Places, Places]:
        # Shared shingles cancel out of the parities, so no more bits differ than shingles do.
        differing = np.bitwise_count(self._parities[left] ^ self._parities[right]).sum(axis=1)
        total = self._sizes[left] + self._sizes[right]
        possible = (total - differing) / (total + differing) >= self._similarity
        left, right = left[possible], right[possible]
        # That bound is loose for long texts, which the estimate sifts.
        estimate = (self._signatures[left] == self._signatures[right]).mean(axis=1)
        likely = estimate >= self._similarity - _SLACK
        return left[likely], right[likely]
