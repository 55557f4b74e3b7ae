"""The API's answers as terminal tables."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from ..core.words import count, figure, limit
from .output import harmless

_STYLES = {
    "breach": "bold red",
    "rolled_back": "bold red",
    "undecided": "yellow",
    "aborted": "yellow",
    "clear": "green",
    "promoted": "green",
}
_WORST_FIRST = ("breach", "undecided", "clear")
_MAX_ROWS = 30


def terminal() -> Console:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 200  # So that a log or `grep` gets whole lines.
    return console


def text(value: object, style: str = "") -> Text:
    """Never markup, whoever wrote it."""
    return Text(harmless("-" if value is None else str(value)), style)


def status(reply: Any) -> RenderableType:
    return _services(reply) if isinstance(reply, list) else Group(_summary(reply), *_checks(reply))


def history(decisions: list[dict[str, Any]]) -> Table:
    table = plain_table("time (UTC)", "actor", "action", "what happened")
    for decision in decisions:
        at = _time(decision["at"])
        told = "\n".join(filter(None, (decision["message"], decision["diff"])))
        table.add_row(at, text(decision["actor"]), text(decision["action"]), text(told))
    return table


def tokens(found: list[dict[str, Any]]) -> Table:
    lines = [
        (it["name"], it["role"], _signed(it["granted"]), _signed(it["revoked"])) for it in found
    ]
    return listing(("name", "role", "granted (UTC)", "revoked (UTC)"), lines)


def _signed(signature: dict[str, str] | None) -> str | None:
    return f"{_time(signature['at'])} by {signature['actor']}" if signature else None


def _time(at: str) -> str:
    return f"{datetime.fromisoformat(at):%Y-%m-%d %H:%M:%S}"


def disagreements(found: list[dict[str, Any]]) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    for one in found:
        at = f"{datetime.fromisoformat(one['at']):%m-%d %H:%M}"
        grid.add_row(text(at, "bold"), text(", ".join(one["why"] + one["slices"]), "bold"))
        grid.add_row(text("request", "dim"), text(one["request"]))
        for side in ("baseline", "candidate"):
            if shown := one[side]:
                grid.add_row(text(side, "dim"), _answer(shown))
        grid.add_row()
    return grid if found else text("No disagreement has been kept.")


def blind(turn: dict[str, Any]) -> RenderableType:
    grid, item = Table.grid(padding=(0, 2)), turn["item"]
    grid.add_row()
    grid.add_row(text("request", "dim"), text(item["request"]))
    for side in "ab":
        grid.add_row(text(side, "bold"), _answer(item[side]))
    return grid


def _answer(shown: dict[str, Any]) -> Text:
    status = f"status {shown['status']}" if shown["status"] != 200 else None
    calls = (f"calls {call}" for call in shown["tool_calls"])
    return text("\n".join(filter(None, (shown["verdict"], status, shown["text"], *calls))))


def plain_table(*headers: str) -> Table:
    """A header that starts with > heads a column of figures."""
    titles = [header.removeprefix(">") for header in headers]
    table = Table(box=None, pad_edge=False, header_style="dim", show_header=any(titles))
    for header, title in zip(headers, titles, strict=True):
        table.add_column(
            text(title), justify="left" if header == title else "right", overflow="fold"
        )
    return table


def listing(headers: Sequence[str], lines: Iterable[Iterable[object]]) -> Table:
    table = plain_table(*headers)
    table.columns[0].no_wrap = True  # It is what the next command needs.
    for line in lines:
        table.add_row(*map(text, line))
    return table


def _services(statuses: list[dict[str, Any]]) -> RenderableType:
    if not statuses:
        return text("No services yet. Write one's files with `lastgood init`, then apply them.")
    table = plain_table("service", "stable", "candidate", "state", "live", "")
    for one in statuses:
        table.add_row(
            *(text(one[field]) for field in ("service", "stable")),
            text(f"{one['candidate']} (ungated)" if one["ungated"] else one["candidate"]),
            _styled(one["state"]),
            f"{one['percent']:g}%",
            text(one["hold"] or one["waiting_for"] or one["reason"] or ""),
        )
    return table


def _summary(one: dict[str, Any]) -> Table:
    rows = {
        "service": text(one["service"], "bold"),
        "state": _styled(one["state"]),
        "stable": text(one["stable"] or f"none; run `lastgood adopt {one['service']} RELEASE`"),
    }
    if one["candidate"]:
        coverage, exposed = one["coverage"], one["exposed"]
        parts = {name: coverage[name] for name in ("compared", "failed", "lost", "in_flight")}
        parts |= {f"skipped ({why})": n for why, n in coverage["skipped"].items()}
        fates = ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in parts.items() if n)
        rows |= {
            "candidate": text(f"{one['candidate']}, serving {one['percent']:g}% of users"),
            "gate": text("ungated", "yellow") if one["ungated"] else text(f"run {one['report']}"),
            "stage": text(one["stage"]),
            "exposed": text(
                f"{count(exposed['users'], 'user')}, {count(exposed['requests'], 'request')}"
            ),
            "coverage": text(
                f"{coverage['eligible']:,} eligible" + (f": {fates}" if fates else "")
            ),
        }
    for field, style in (
        ("hold", "bold yellow"),
        ("waiting_for", ""),
        ("reason", ""),
        ("warning", "yellow"),
    ):
        if one[field]:
            rows[field.replace("_", " ")] = text(one[field], style)
    if one["models"]:
        rows["models"] = text(
            "; ".join(f"{side} {', '.join(ran)}" for side, ran in one["models"].items())
        )
    late = [g["id"] for g in one["gateways"] if g["silent"] or not g["current"]]
    rows["gateways"] = text(f"{len(one['gateways']) - len(late)} current")
    if late:
        rows["gateways"].append(f"; silent or behind: {harmless(', '.join(late))}", "yellow")
    grid = Table.grid(padding=(0, 2))
    for label, value in rows.items():
        grid.add_row(Text(label, "dim"), value)
    return grid


def _checks(one: dict[str, Any]) -> list[RenderableType]:
    rows = [row for row in one["checks"] if row["n"] or row["slice"] == "all"]
    if not rows:
        return []
    rows.sort(
        key=lambda r: (
            r["result"] != "breach",
            r["slice"] != "all",
            _WORST_FIRST.index(r["result"]),
        )
    )
    table = plain_table("check", "slice", "n", "estimate", "bounds", "limit", "result")
    for row in rows[:_MAX_ROWS]:
        estimate, lower, upper = (
            figure(row[name], row["unit"]) for name in ("estimate", "lower", "upper")
        )
        table.add_row(
            " ".join(filter(None, (row["check"], row["quantile"], "(live)" * row["live_only"]))),
            text(row["slice"]),
            f"{row['n']:,}",
            estimate if row["n"] else "-",
            f"{lower} to {upper}" if row["n"] and row["unit"] in ("share", "ratio") else "-",
            limit(row["limit"], row["unit"], is_floor=row["limit_is_floor"]),
            _styled(row["result"]) + text(" (observed)" * row["observed"], "dim"),
        )
    hidden = len(rows) - _MAX_ROWS
    return ["", table, *([text(f"and {hidden} more; see --json", "dim")] if hidden > 0 else [])]


def _styled(word: str) -> Text:
    return text(word, _STYLES.get(word, ""))
