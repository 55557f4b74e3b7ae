"""The results, as the Markdown tables of docs/benchmarks.md."""

from collections.abc import Callable, Iterable, Sequence

from .peers.tuning import CAUGHT, SETTINGS, TOOLS, Score
from .rows import BAD, HEALTHY, Row
from .sensitivity import FLOORS
from .speed import SLICES, Speed
from .study import Study


def report(study: Study, speed: Speed) -> str:
    sections = (
        f"Runs of each row: {study.runs:,} for lastgood and {study.peer_runs:,} for the peers.",
        _healthy(study),
        _bad(study),
        _settings(study),
        f"Median enforced pairs to a breach, of {study.breach_runs:,} runs:",
        _sensitivity(study),
        f"Judging {SLICES} slices ({speed.tests:,} tests, 6 steps, {speed.epochs} epochs) takes "
        f"{speed.judging_ms:.2f} ms; tabulating their {speed.counts:,} counts first takes "
        f"{speed.tabulating_ms:.1f} ms.",
    )
    return "\n\n".join(sections)


def amount(answers: float) -> str:
    return f"{answers:,.0f}" if answers >= 99.5 or not answers else f"{answers:.1f}"


def _share(share: float) -> str:
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def _harm(score: Score) -> str:
    caught = f" ({_share(score.rolled_back)})" if score.rolled_back < CAUGHT else ""
    return amount(score.bad_answers) + caught if score.rolled_back else "missed"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def _peers(study: Study, row: Row, show: Callable[[Score], str]) -> list[str]:
    peers = study.peers
    return [
        " / ".join(show(peers.score(row, n)) for n in (peers.documented(tool), peers.tuned(tool)))
        for tool in TOOLS
    ]


def _healthy(study: Study) -> str:
    return _table(
        ["Healthy: rolled back", "lastgood", "promoted unaided (median)", *TOOLS],
        (
            [
                row.name,
                _share((ours := study.ours[row]).rolled_back),
                f"{_share(ours.promoted)} ({ours.minutes:.0f} min)",
                *_peers(study, row, lambda score: _share(score.rolled_back)),
            ]
            for row in HEALTHY
        ),
    )


def _bad(study: Study) -> str:
    def cells(row: Row) -> list[str]:
        ours, best = study.ours[row], study.peers.best_for(row)
        error = f" ± {ours.standard_error:.1f}" if ours.standard_error >= 0.05 else ""
        return [
            row.name,
            amount(ours.bad_answers) + error,
            _share(ours.rolled_back),
            *_peers(study, row, _harm),
            f"{_harm(study.peers.score(row, best))}, {SETTINGS[best].tool}",
        ]

    head = ["Bad: answers served", "lastgood", "caught", *TOOLS, "Best for this fault"]
    return _table(head, map(cells, BAD))


def _settings(study: Study) -> str:
    peers = study.peers
    chosen = {"all faults": [peers.tuned(tool) for tool in TOOLS]}
    chosen |= {row.name: [peers.best_for(row)] for row in BAD if study.ours[row].bad_answers >= 1}
    return _table(
        ["Tuned for", "Rule", "Setting"],
        ([name, SETTINGS[n].tool, str(SETTINGS[n])] for name, ns in chosen.items() for n in ns),
    )


def _sensitivity(study: Study) -> str:
    def medians(late: bool) -> list[str]:
        pairs = {rate: study.pairs_to_a_breach[rate, late] for rate in FLOORS}
        return [
            f"{pairs[rate]:,.0f} ({pairs[rate] / floor:.2f}x)" for rate, floor in FLOORS.items()
        ]

    return _table(
        ["True weakening (limit 10%)", *(f"{rate:.0%}" for rate in FLOORS)],
        [
            ["The floor", *map(str, FLOORS.values())],
            ["From the start", *medians(False)],
            ["From mid-stage", *medians(True)],
        ],
    )
