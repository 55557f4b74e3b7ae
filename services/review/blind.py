"""Shows a disagreement without its sides, and reads a reviewer's choice back."""

import hashlib
import re
from collections.abc import Iterable

from ..core.model.disagreement import Disagreement, Shown
from ..core.model.review import Choice, Item, Right
from ..core.model.state import Rollout


def item(rollout: Rollout, lot: str, record: Disagreement, telltales: Iterable[str]) -> Item:
    """`telltales` are the names of the releases and their models, which an answer may echo."""
    assert record.baseline
    names = "|".join(map(re.escape, sorted(filter(None, telltales), key=len, reverse=True)))
    pattern = re.compile(rf"(?<![A-Za-z0-9])(?:{names})(?![A-Za-z0-9])", re.I)

    def scrubbed(shown: Shown) -> Shown:
        calls = tuple(pattern.sub("[name]", call) for call in shown.tool_calls)
        return shown.model_copy(
            update={"text": pattern.sub("[name]", shown.text), "tool_calls": calls}
        )

    sides = {"baseline": scrubbed(record.baseline), "candidate": scrubbed(record.candidate)}
    a, b = (sides[side] for side in _order(rollout, lot))
    return Item(id=f"{rollout.id}-{lot}", slices=record.slices, request=record.request, a=a, b=b)


def meant(rollout: Rollout, lot: str, choice: Choice) -> Right:
    a, b = _order(rollout, lot)
    return a if choice == "a" else b if choice == "b" else choice


def _order(rollout: Rollout, lot: str) -> tuple[Right, Right]:
    """The rollout's salt is shown to nobody."""
    swapped = hashlib.sha256(f"{rollout.salt} {lot}".encode()).digest()[0] % 2
    return ("candidate", "baseline") if swapped else ("baseline", "candidate")
