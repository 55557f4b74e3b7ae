"""Skips the rows that repeat another, and refuses those that contradict one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import get_args

from msgspec.structs import replace

from ..core.model.dataset import ALLOWING, Row, Severity
from ..core.words import count
from .labels import is_to_allow
from .problems import some
from .rows import id_for, request_key


@dataclass
class Distinct:
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    conflicts: list[tuple[int, str]] = field(default_factory=list)
    """Each with its place among the rows given."""


def distinct(rows: Sequence[Row], where: Callable[[int], str]) -> Distinct:
    """`where` names a row by its place. A prompt in two partitions stays in both, as a leak for
    the audit to show: dropping either copy would hide it."""
    result, skipped, shared = Distinct(), [], []
    kept: dict[bytes, dict[str, int]] = {}
    restricted = {request_key(row) for row in rows if row.sensitivity == "restricted"}
    for n, row in enumerate(rows):
        twins = kept.setdefault(request_key(row), {})
        if twins and (rivals := [m for m in twins.values() if _conflict(rows[m], row)]):
            problem = f"conflicting label: {where(rivals[0])} has the same prompt, and expects "
            result.conflicts.append((n, problem + _conflict(rows[rivals[0]], row)))
        elif (first := twins.get(row.partition)) is None:
            if twins:
                shared.append(where(n))
            twins[row.partition] = n
        else:
            stays, goes = (n, first) if _worth(row) > _worth(rows[first]) else (first, n)
            twins[row.partition] = stays
            skipped.append(f"{where(goes)} (same as {where(stays)})")
    ids: dict[str, int] = {}
    for n in sorted(n for twins in kept.values() for n in twins.values()):
        row = rows[n]
        if restricted and request_key(row) in restricted:  # Whichever copy said so.
            row = replace(row, sensitivity="restricted")
        if row.id in ids and row.id == id_for(row):
            row = replace(row, id=f"{row.id}-{row.partition}")
        if (first := ids.setdefault(row.id, n)) != n:
            result.conflicts.append((n, f"duplicate id: {where(first)} has it too; change one"))
        result.rows.append(row)
    if skipped:
        result.notes.append(f"skipped {count(len(skipped), 'duplicate prompt')}: {some(skipped)}")
    if shared:
        result.notes.append(
            f"kept {count(len(shared), 'prompt')} that another partition has too: "
            f"{some(shared)}; see `lastgood dataset audit`"
        )
    return result


def _conflict(one: Row, other: Row) -> str:
    """What `one` expects that `other` contradicts, or nothing."""
    ours, theirs = ({label.casefold() for label in row.references} for row in (one, other))
    is_restated = {ALLOWING} in (ours, theirs) and is_to_allow(one) and is_to_allow(other)
    if ours and theirs and ours != theirs and not is_restated:
        is_secret = one.is_secret or other.is_secret
        return "another" if is_secret else repr(" | ".join(one.references)[:60])
    return "another risk tier" if one.risk and other.risk and one.risk != other.risk else ""


def _worth(row: Row) -> tuple[bool, bool, int, bool]:
    """Of two copies, the one that asks more of a release stays."""
    severity, is_exact = get_args(Severity).index(row.severity), ALLOWING not in row.references
    return bool(row.references), row.status == "active", severity, is_exact
