"""Rows that a release was shown as examples, in its system prompt or its other files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...core.model.dataset import Row
from ...core.model.manifest import Release
from ...core.protocols import json_body
from .findings import Finding, about
from .meaning import Meanings
from .near import jaccard, shingles
from .text import bare, prompt_of

_ANCHOR = 12
"""Bytes. A shorter text, such as "thank you", can be in a prompt by chance."""
_TRIES = 4
_BREAK = re.compile(r'["“”|]|[-=]>|:\s|(?<=[.?!])\s|(?<=[。？！])')  # noqa: RUF001
"""What sets an example apart from its label, or from the sentences around it."""


def shown_to(
    release: Release, rows: Sequence[Row], similarity: float, meanings: Meanings | None = None
) -> Iterator[Finding]:
    prompts = [bare(prompt_of(row)).encode() for row in rows]
    for name, content in release.files.items():
        text = json_body.all_text(json_body.parse(content)) or content.decode(errors="ignore")
        document = _Document(text, similarity)
        found = [place for place, prompt in enumerate(prompts) if document.holds(prompt)]
        close = sorted(meanings.close_to(_passages(text)).difference(found)) if meanings else []
        for partition in ("holdout", "adversarial", "development"):
            yield from about(
                (place for place in found if rows[place].partition == partition),
                "prompt_example",
                f"{partition} rows appear in {name} of {release.name}, which flatters its score",
                blocks=partition != "development",
            )
            yield from about(
                (place for place in close if rows[place].partition == partition),
                "embedding",
                f"{partition} rows are close in meaning to passages in {name} of {release.name}",
                blocks=False,
            )


def _passages(text: str) -> list[str]:
    """Each line, and each of its parts, since nothing says where an example starts or ends."""
    parts = (part.strip() for line in text.splitlines() for part in (line, *_BREAK.split(line)))
    return [part for part in dict.fromkeys(parts) if len(part.encode()) >= _ANCHOR]


class _Document:
    """Looks for a text, or a near-duplicate of it, wherever one of its rarest runs occurs."""

    def __init__(self, text: str, similarity: float) -> None:
        self._data, self._similarity = bare(text).encode(), similarity
        self._starts: dict[bytes, list[int]] = defaultdict(list)
        for start, anchor in _anchors(self._data):
            self._starts[anchor].append(start)

    def holds(self, prompt: bytes) -> bool:
        hits = [(self._starts[run], at) for at, run in _anchors(prompt) if run in self._starts]
        if not hits:
            return False
        if len(hits) == len(prompt) - _ANCHOR + 1 and prompt in self._data:
            return True
        hits.sort(key=lambda hit: len(hit[0]))
        aligned = dict.fromkeys(max(s - at, 0) for starts, at in hits for s in starts[:_TRIES])
        ours = shingles(prompt)
        return any(
            jaccard(ours, shingles(self._data[start : start + len(prompt)])) >= self._similarity
            for start in list(aligned)[: _TRIES * 2]
        )


def _anchors(data: bytes) -> Iterator[tuple[int, bytes]]:
    return ((at, data[at : at + _ANCHOR]) for at in range(len(data) - _ANCHOR + 1))
