"""Shows a disagreement without its sides, and reads a reviewer's choice back."""

import hashlib
import re
from collections.abc import Iterable

from ..core.model.disagreement import Disagreement, Shown
from ..core.model.review import Choice, Item, Right
from ..core.model.state import Rollout

_NUMBER = re.compile(r"\d+(\.\d+)?")
"""A name such as 2 is more likely a part of the answer."""


def item(rollout: Rollout, lot: str, record: Disagreement, telltales: Iterable[str]) -> Item:
    """`telltales` are the names of the releases and their models, which an answer may echo."""
    assert record.baseline
    names = set(telltales)

    def scrubbed(shown: Shown) -> Shown:
        calls = tuple(without_names(call, names) for call in shown.tool_calls)
        return shown.model_copy(
            update={"text": without_names(shown.text, names), "tool_calls": calls}
        )

    sides = {"baseline": scrubbed(record.baseline), "candidate": scrubbed(record.candidate)}
    a, b = (sides[side] for side in _order(rollout, lot))
    return Item(id=f"{rollout.id}-{lot}", slices=record.slices, request=record.request, a=a, b=b)


def meant(rollout: Rollout, lot: str, choice: Choice) -> Right:
    a, b = _order(rollout, lot)
    return a if choice == "a" else b if choice == "b" else choice


def without_names(text: str, names: Iterable[str]) -> str:
    """Only Latin letters and digits bound a name, since some scripts put no space around one."""
    if not (telling := [name for name in names if name and not _NUMBER.fullmatch(name)]):
        return text
    longest_first = "|".join(map(re.escape, sorted(telling, key=len, reverse=True)))
    start = r"(?:(?<![a-z0-9])|(?<=\\[nt]))"  # In JSON, a name may follow an escaped line break.
    return re.sub(rf"{start}(?:{longest_first})(?![a-z0-9])", "[name]", text, flags=re.I)


def _order(rollout: Rollout, lot: str) -> tuple[Right, Right]:
    """The rollout's salt is shown to nobody."""
    swapped = hashlib.sha256(f"{rollout.salt} {lot}".encode()).digest()[0] % 2
    return ("candidate", "baseline") if swapped else ("baseline", "candidate")
