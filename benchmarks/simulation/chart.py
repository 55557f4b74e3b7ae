"""Draws the bad answers served under each fault, as SVG."""

import math
from html import escape

from .report import amount
from .rows import BAD
from .study import Study

_WIDTH, _LEFT, _TOP, _ROW, _BAR, _DECADE = 790, 280, 76, 46, 11, 100
_SERIES = {
    "lastgood, default settings": "#0b6bcb",
    "best peer, one setting for all faults": "#8b949e",
    "best peer, tuned for this fault": "#d9822b",
}


def chart(study: Study) -> str:
    peers, bottom = study.peers, _TOP + _ROW * len(BAD)
    overall = peers.best_for(None)
    parts = [
        '<rect width="100%" height="100%" fill="#fff"/>',
        _text(16, 26, "Bad answers served before rollback (mean; log scale)", 'font-size="15"'),
    ]
    for x, (name, colour) in zip((16, 215, 475), _SERIES.items(), strict=True):
        parts += [_bar(x, 42, _BAR, colour), _text(x + 16, 52, name)]
    for mark in (0, 10, 100, 1_000, 10_000):
        at = _LEFT + _length(mark)
        parts += [
            f'<rect x="{at}" y="{_TOP - 6}" width="1" height="{bottom - _TOP}" fill="#e1e4e8"/>',
            _text(at, bottom + 10, f"{mark:,}", 'text-anchor="middle"'),
        ]
    for n, row in enumerate(BAD):
        top = _TOP + n * _ROW
        theirs = (peers.score(row, setting) for setting in (overall, peers.best_for(row)))
        scores = [study.ours[row], *theirs]
        parts.append(_text(_LEFT - 10, top + 22, row.name, 'text-anchor="end"'))
        for place, (score, colour) in enumerate(zip(scores, _SERIES.values(), strict=True)):
            y, length = top + place * (_BAR + 1), _length(score.bad_answers)
            label = amount(score.bad_answers)
            if score.rolled_back < 0.99:
                label += f" ({score.rolled_back:.0%} caught)"
            parts += [
                _bar(_LEFT, y, max(length, 2), colour),
                _text(_LEFT + length + 6, y + 9, label, 'font-size="10"'),
            ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{bottom + 24}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#24292f">\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def _length(answers: float) -> int:
    return round(_DECADE * math.log10(1 + answers))


def _bar(x: int, y: int, length: int, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{length}" height="{_BAR}" fill="{colour}"/>'


def _text(x: int, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'
