"""review."""

from typing import Any

from ..console.client import Client
from ..core.errors import BadInput, Refused
from ..core.words import count
from .connect import console
from .dataset_options import library
from .options import Actor, Json
from .output import print_json, say

_KEYS = {"a": "a", "b": "b", "=": "both", "n": "neither", "?": "unsure"}
_SEVERITIES = ("low", "medium", "high", "critical")
_QUESTION = "Which is right? [a, b, = both, n neither, ? unsure] [SEVERITY] [FAILURE], or q: "


def review(
    service: str,
    /,
    *,
    slice: str | None = None,
    into: str | None = None,
    actor: Actor = None,
    as_json: Json = False,
) -> None:
    """Say which of two answers is right, without knowing which release gave which.

    Parameters
    ----------
    slice
        Only this slice, such as language=de.
    into
        Instead, add what has been reviewed to this dataset, as a new version.
    """
    client, path = console(actor), ("services", service, "review")
    if into:
        say(_add_rows(client.get(*path, "rows"), into), as_json)
    elif as_json:
        print_json(client.post(*path, "next", slice=slice))
    else:
        _converse(client, path, slice)


def _converse(client: Client, path: tuple[str, ...], slice_name: str | None) -> None:
    from . import tables

    done, turn = 0, client.post(*path, "next", slice=slice_name)
    was_needed = bool(turn["needed"])
    while turn["item"] and (turn["needed"] or not was_needed):
        tables.terminal().print(tables.blind(turn))
        if not (mark := _ask()):
            break
        try:
            client.post(*path, "mark", item=turn["item"]["id"], **mark)
            done += 1
        except (Refused, BadInput) as error:
            say({"message": str(error)}, as_json=False)
        turn = client.post(*path, "next", slice=slice_name)
    rest = turn["needed"] or ("the rollout needs no more" if was_needed else "none is needed")
    if not turn["item"]:
        rest += ", and no disagreement is left to review yet"
    say({"message": f"{count(done, 'review')} recorded; {rest}"}, as_json=False)


def _ask() -> dict[str, str | None] | None:
    while True:
        try:
            key, *words = input(_QUESTION).split() or [""]
        except (EOFError, KeyboardInterrupt):
            return None
        if key.lower() == "q":
            return None
        if right := _KEYS.get(key.lower()):
            severity = (
                words.pop(0).lower() if words and words[0].lower() in _SEVERITIES else "medium"
            )
            return {"right": right, "severity": severity, "failure": " ".join(words) or None}


def _add_rows(found: list[Any], name: str) -> dict[str, Any]:
    import msgspec

    from ..core.model.dataset import Row
    from ..review.rows import add

    dataset, message = add(library(), name, msgspec.convert(found, list[Row]))
    return {
        "message": message,
        "dataset": name,
        "digest": dataset.digest,
        "rows": len(dataset.rows),
    }
