"""Reviewed disagreements as development rows of a dataset."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..core.errors import Refused
from ..core.grading.graders import normalised
from ..core.model.dataset import ALLOWING, ENFORCING, Dataset, Provenance, Row
from ..core.model.disagreement import Disagreement
from ..core.model.policy import Policy, Verdicts
from ..core.model.review import Review
from ..core.protocols import json_body
from ..core.words import count
from ..datasets.library import Library
from ..datasets.rows import id_for, request_key


def row_of(
    policy: Policy, rollout: str, record: Disagreement, unit: str, review: Review
) -> Row | None:
    """None unless the whole request was kept, and the reviewer found a right answer."""
    assert record.baseline
    answers = {"baseline": record.baseline, "candidate": record.candidate}
    right = [shown for side, shown in answers.items() if review.right in (side, "both")]
    if record.body is None or not right:
        return None
    reference: tuple[str, ...] = ()
    if policy.verdicts:
        said = [shown.verdict or "" for shown in answers.values()]
        if not (reference := _reference(policy.verdicts, [s.verdict or "" for s in right], said)):
            return None
    row = Row(
        id="",
        input=record.body,
        reference=reference,
        rubric=None if policy.verdicts else f"A right answer is like this one:\n{right[0].text}",
        slices=dict(name.split("=", 1) for name in record.slices),
        tags=tuple(filter(None, (review.failure, review.judge and "model-labelled"))),
        severity=review.severity,
        provenance=Provenance(
            source=f"review of rollout {rollout}",
            labelled_by=f"model-labelled ({review.judge})" if review.judge else review.reviewer,
            created=record.at,
            unit=unit or None,
        ),
        partition="development",
        sensitivity="internal",
    )
    return replace(row, id=id_for(row))


def _reference(verdicts: Verdicts, right: list[str], said: list[str]) -> tuple[str, ...]:
    """To prefer blocking to allowing says nothing of how hard to block."""
    right = [label for label in dict.fromkeys(right) if label in verdicts.labels]
    sides = {label in verdicts.enforcing for label in said if label in verdicts.labels}
    if len(right) == 1 and len(sides) == 2:
        return (ENFORCING if right[0] in verdicts.enforcing else ALLOWING,)
    return tuple(right)


def add(library: Library, name: str, rows: Sequence[Row]) -> tuple[Dataset, str]:
    """As a new version. A row that is there stands, and no holdout row gains a twin."""
    if not rows:
        raise Refused("no review of the latest rollout has found a right answer yet")
    told = []

    def extended(old: list[Row]) -> list[Row]:
        held = {_question(row) for row in old if row.partition == "holdout"}
        # By id too, since one that was added earlier may have been edited.
        known, ids = {request_key(row) for row in old}, {row.id for row in old}
        new: dict[str, Row] = {}
        for row in (fit := [row for row in rows if _question(row) not in held]):
            if request_key(row) not in known and row.id not in ids:
                new.setdefault(row.id, row)
        told.append(f"added {count(len(new), 'development row')} to {name}")
        if repeats := len(fit) - len(new):
            told.append(f"{repeats:,} were there already")
        if twins := len(rows) - len(fit):
            told.append(f"{twins:,} would have repeated a holdout row")
        return [*old, *new.values()]

    dataset = library.change(name, extended, "reviewed disagreements")
    return dataset, f"{'; '.join(told)}; it is now version {dataset.digest[:12]}"


def _question(row: Row) -> str:
    """What it asks: a conversation's last message, or else a body's longest text."""
    turns = (
        None if isinstance(row.input, str) else row.input.get("messages") or row.input.get("input")
    )
    asked = turns[-1] if isinstance(turns, list) and turns else row.input
    return normalised(max(json_body.leaves(asked), key=len, default=""))
