"""Versions, rollouts and diffs in the terminal."""

from datetime import datetime
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from .tables import plain_table, text

_STYLES = {
    "stable": "bold green",
    "promoted": "green",
    "rolling_out": "bold",
    "running": "bold",
    "rolled_back": "red",
    "aborted": "yellow",
}
_SIGNS = {"+": "green", "-": "red", "@": "cyan"}


def versions(reply: dict[str, Any]) -> RenderableType:
    service, listed = reply["service"], reply["versions"]
    if not listed:
        return text(f"{service} has no release yet; register one with `lastgood apply`.")
    table = plain_table("release", "registered (UTC)", "origin", "accuracy", "fate")
    for one in listed:
        table.add_row(
            text(one["release"]),
            _time(one["registered"]),
            text(" from ".join(filter(None, (one["origin"], one["derived_from"])))),
            _accuracy(one["accuracy"]),
            _fate(one["fate"], one["why"]),
        )
    notes = []
    if reply["models"]:
        notes.append(f"Models of the policy's judges: {', '.join(reply['models'])}")
    if any(one["bring_back"] for one in listed):
        notes.append(f"To bring one back: lastgood rollout start {service} RELEASE")
        if any(one["fate"] == "rolled_back" for one in listed):
            notes.append("One that was rolled back needs --retry.")
        if reply["needs_gate"]:
            notes.append(f"It must first pass: lastgood gate run {service} RELEASE --dataset FILE")
    return Group(table, *([text("\n".join(["", *notes]), "dim")] if notes else []))


def rollouts(service: str, reply: dict[str, Any]) -> RenderableType:
    if not reply["total"]:
        return text(f"{service} has had no rollout; begin one with `lastgood rollout start`.")
    table = plain_table(
        "rollout", "candidate", "baseline", "began (UTC)", "ended", "gate", "outcome"
    )
    for one in reply["rollouts"]:
        table.add_row(
            *(text(one[field]) for field in ("id", "candidate", "baseline")),
            *(_time(one[field]) for field in ("began", "ended")),
            text(one["report"]) if one["gated"] else text("ungated", "yellow"),
            _fate(one["outcome"], one["reason"]),
        )
    more = f"\n{reply['total']:,} in all; --before {reply['next']} lists older ones"
    return Group(table, *([text(more, "dim")] if reply["next"] else []))


def diff(reply: dict[str, Any]) -> Text:
    if not (reply["fields"] or reply["files"]):
        return text(f"{reply['before']} and {reply['after']} are the same")
    parts = [reply["fields"], *(file["diff"].removesuffix("\n") for file in reply["files"])]
    lines = (text(line, _SIGNS.get(line[:1], "")) for line in "\n\n".join(parts).split("\n"))
    return Text("\n").join([text(f"from {reply['before']} to {reply['after']}", "bold"), *lines])


def _accuracy(found: dict[str, Any] | None) -> Text:
    if not found:
        return text("not measured", "dim")
    figure = f"{found['value']:.1%}" + " score" * (found["figure"] == "score")
    where = f" on {found['dataset']}@{found['dataset_digest'][:8]}"
    return text(figure) + text(where + ", as baseline" * found["as_baseline"], "dim")


def _fate(word: str, why: str | None) -> Text:
    return text(word.replace("_", " "), _STYLES.get(word, "")) + text(f": {why}" if why else "")


def _time(at: str | None) -> str:
    return f"{datetime.fromisoformat(at):%Y-%m-%d %H:%M}" if at else "-"
