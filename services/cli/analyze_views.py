"""An analysis and its key, for the terminal or as JSON."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import msgspec
from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table

from ..core.words import count
from ..gate.formats.wording import one_line
from ..refine.analyze import Analysis, Counts, Unblinded
from ..refine.analyze_blind import Case
from ..refine.analyze_model import ModelLabels
from .output import harmless
from .tables import plain_table, terminal, text

_MOST_IDS, _LINE = 6, 400


def show(analysis: Analysis, labels: ModelLabels | None, examples: int, as_json: bool) -> None:
    if as_json:
        _print_json(msgspec.structs.asdict(analysis) | {"model_labelled": labels})
        return
    console = terminal()
    for part in _parts(analysis, labels, examples):
        console.print(part)


def show_key(analysis: Analysis, key: Mapping[str, Unblinded], as_json: bool) -> None:
    if as_json:
        _print_json({"run": analysis.run, "seed": analysis.seed, "key": key})
        return
    table = plain_table("failure", "layer", "owner", "cases")
    for group in analysis.failures:
        results = Counter(key[case.row].result.replace("_", " ") for case in group.cases)
        split = ", ".join(f"{result}: {n:,}" for result, n in results.most_common())
        table.add_row(*map(text, (group.failure, group.layer, group.owner, split)))
    terminal().print(table, "")
    for case in analysis.cases:  # Plain lines, since there may be 100,000.
        one = key[case.row]
        sides = "  ".join(f"{letter}={release}" for letter, release in one.releases.items())
        print(
            harmless(f"{one_line(case.row)}  {sides}  {one.result}{', critical' * one.is_critical}")
        )


def _print_json(document: object) -> None:
    print(json.dumps(msgspec.to_builtins(document)))  # In ASCII, which suits every locale.


def _parts(
    analysis: Analysis, labels: ModelLabels | None, examples: int
) -> Iterator[RenderableType]:
    yield text(f"run {analysis.run}, blinded with seed {analysis.seed}", "bold")
    yield text(_summary(analysis.counts))
    if analysis.failures:
        yield text("\nFailures of the system, by either release", "bold")
        table = plain_table("failure", "layer", "owner", "cases")
        for group in analysis.failures:
            cells = group.failure, group.layer, group.owner, f"{len(group.cases):,}"
            table.add_row(*map(text, cells))
        yield table
    for group in analysis.failures if examples else ():
        owner = f", owned by {group.owner}" if group.owner else ""
        yield text(f"\n{group.failure} in the {group.layer} layer{owner}", "bold red")
        yield from _cases(group.cases, examples)
    if analysis.suspects:
        yield text("\nSuspected defects of the test, which still count in the gate", "bold")
    for suspect in analysis.suspects:
        what = " ".join(filter(None, (suspect.what, suspect.grader)))
        owner = f", owned by {suspect.owner}" if suspect.owner else ""
        yield text(f"\n{what}{owner}: {suspect.why} ({count(suspect.rows, 'row')})", "bold yellow")
        yield from _cases(suspect.cases, examples)
    if labels:
        yield text(f"\nModel-labelled by {labels.model}, and diagnostic only", "bold")
        table = plain_table("failure", "looks wrong", "cases", "rows")
        for it in labels.groups:
            ids = ", ".join(it.rows[:_MOST_IDS]) + ", …" * (len(it.rows) > _MOST_IDS)
            table.add_row(*map(text, (it.failure, it.suspects, f"{len(it.rows):,}", ids)))
        yield table
    if analysis.cases:
        yield text("\nThe same command with --unblind tells which release gave each answer.", "dim")


def _summary(counts: Counts) -> str:
    losses = f"{counts.losses:,} {'loss' if counts.losses == 1 else 'losses'}"
    wins = f"{counts.wins_shown:,} of {count(counts.wins, 'win')}"
    critical = count(counts.critical, "critical failure")
    said = f"{count(counts.rows, 'row')}: {losses}, {critical}, {wins}"
    others = {
        "in the holdout": counts.holdout,
        "not answered": counts.unanswered,
        "failed by both releases, unless critical": counts.both_failed,
    }
    unlisted = "; ".join(f"{n:,} {what}" for what, n in others.items() if n)
    return said + (f"\nnot listed: {unlisted}" if unlisted else "")


def _cases(cases: Sequence[Case], most: int) -> Iterator[RenderableType]:
    for case in cases[:most]:
        grid = Table.grid(padding=(0, 2))
        grid.add_column(min_width=9)
        grid.add_column(overflow="fold")
        lines = {
            "row": ", ".join((case.row, case.severity, *case.slices)),
            "prompt": case.prompt,
            "context": case.context,
            "expected": " | ".join(case.expected),
            "conflicts": case.twin and f"with row {case.twin}",
        }
        for letter, shown in case.answers.items():
            grade = f"fails {', '.join(shown.failures)}" if shown.failures else "passes"
            lines[letter] = "  ".join(filter(None, (f"[{grade}]", shown.verdict, shown.text)))
        if said := case.model_labelled:
            doubt = f"; the {said.suspects} looks wrong" if said.suspects else ""
            lines["model"] = f"{said.failure}{doubt} (model-labelled)"
        for label, line in lines.items():
            if line:
                grid.add_row(text(label, "dim"), text(one_line(line, _LINE)))
        yield Padding(grid, (1 if case is not cases[0] else 0, 0, 0, 2), expand=False)
    if len(cases) > most:
        yield text(f"  and {len(cases) - most:,} more; see --examples or --json", "dim")
