"""Datasets as the `dataset` commands show them. Holdout rows stop here."""

from collections import Counter
from typing import Any, get_args

import msgspec

from ..core.model.dataset import MIN_ROWS, Dataset, Partition, Row
from ..core.words import count
from ..datasets.editing import Filter
from ..datasets.library import Entry, Use
from .output import print_json, tell

_SHOWN = 50
_PARTITIONS = get_args(Partition)
_TOO_SMALL = f"under {MIN_ROWS} active rows, too few to gate a release"
_NOT_TEXT = ("id", "risk", "partition", "severity", "sensitivity", "status")


def ref(version: Dataset | Entry | Use) -> str:
    return f"{version.name}@{version.digest[:12]}"


def summary(dataset: Dataset) -> dict[str, Any]:
    partitions = Counter(row.partition for row in dataset.rows)
    active = sum(row.status == "active" for row in dataset.rows)
    return {
        "name": dataset.name,
        "digest": dataset.digest,
        "rows": len(dataset.rows),
        "active": active,
        "partitions": {name: partitions[name] for name in _PARTITIONS},
        "purged": len(dataset.purged),
        "too_small": active < MIN_ROWS,
    }


def saved(dataset: Dataset, what: str, notes: list[str]) -> dict[str, Any]:
    facts = summary(dataset)
    told = f"{what}: {_headline(dataset, facts)}"
    return facts | {"notes": notes, "message": "\n".join((told, *notes))}


def show_datasets(datasets: list[Dataset], as_json: bool) -> None:
    summaries = [summary(dataset) for dataset in datasets]
    if as_json:
        print_json(summaries)
    elif not summaries:
        print("no datasets yet; start one with `lastgood dataset import FILE`")
    else:
        lines = [
            (s["name"], s["digest"][:12], s["rows"], *s["partitions"].values(), _mark(s))
            for s in summaries
        ]
        _print(("name", "version", "rows", *_PARTITIONS, ""), lines)


def show_rows(dataset: Dataset, which: Filter, limit: int | None, as_json: bool) -> None:
    facts = summary(dataset)
    rows = [row for row in which.of(dataset) if row.partition != "holdout"]
    shown = [_visible(row) for row in rows[: limit or (None if as_json else _SHOWN)]]
    if as_json:
        print_json(facts | {"matching": len(rows), "items": shown})
        return
    if shown:
        headings = ("id", "expected", "category", "source", "status", "prompt")
        _print(headings, [_line(row) for row in shown])
    hidden = facts["partitions"]["holdout"]
    told = [_headline(dataset, facts), f"{len(shown):,} shown of {len(rows):,} that match"]
    told += [f"{count(hidden, 'holdout row')} never shown"] * bool(hidden)
    tell("; ".join(told))


def show_versions(
    history: list[Entry], latest: Entry | None, uses: list[Use], as_json: bool
) -> None:
    if as_json:
        found = {"latest": latest and latest.digest, "versions": history, "uses": uses}
        print_json(msgspec.to_builtins(found))
        return
    lines = [
        (ref(e), f"{e.at:%Y-%m-%d %H:%M}", e.rows, e.why, "latest" * (e == latest)) for e in history
    ]
    _print(("version", "time (UTC)", "rows", "why", ""), lines)
    if uses:
        print()
        _print(
            ("used", "time (UTC)", "holdout rows", "for", "by"),
            [(ref(u), f"{u.at:%Y-%m-%d %H:%M}", u.holdout_rows, u.purpose, u.actor) for u in uses],
        )


def _headline(dataset: Dataset, facts: dict[str, Any]) -> str:
    mark = f" ({_TOO_SMALL})" if facts["too_small"] else ""
    return f"{ref(dataset)} has {count(facts['rows'], 'row')}{mark}"


def _mark(facts: dict[str, Any]) -> str:
    return _TOO_SMALL if facts["too_small"] else ""


def _visible(row: Row) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(msgspec.structs.asdict(row))
    return {name: fields[name] for name in _NOT_TEXT} if row.is_secret else fields


def _line(row: dict[str, Any]) -> tuple[object, ...]:
    if "input" not in row:
        return row["id"], None, None, None, row["status"], "(restricted)"
    expected = row["reference"]
    prompt = row["input"]
    return (
        row["id"],
        _short(expected if isinstance(expected, str) else " | ".join(expected), 30) or None,
        row["slices"].get("category"),
        row["provenance"].get("source"),
        row["status"],
        _short(prompt if isinstance(prompt, str) else msgspec.json.encode(prompt).decode(), 80),
    )


def _short(words: str, most: int) -> str:
    words = " ".join(words.split())
    return words if len(words) <= most else f"{words[: most - 1]}…"


def _print(headings: tuple[str, ...], lines: list[Any]) -> None:
    from .tables import listing, terminal  # An import or an export prints no table.

    terminal().print(listing(headings, lines))
