"""review."""

import json
from datetime import UTC, datetime
from typing import Any

from ..console.client import Client
from ..core.errors import BadInput, Refused
from ..core.words import count, suggestion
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
    judge: str | None = None,
    into: str | None = None,
    actor: Actor = None,
    as_json: Json = False,
) -> None:
    """Say which of two answers is right, without knowing which release gave which.

    Parameters
    ----------
    slice
        Only this slice, such as language=de.
    judge
        Let this judge of the policy give the reviews that the rollout waits for, if it is trusted.
    into
        Instead, add what has been reviewed to this dataset, as a new version.
    """
    client, path = console(actor), ("services", service, "review")
    if into:
        say(_add_rows(client.get(*path, "rows"), into), as_json)
    elif judge:
        import uvloop

        say(uvloop.run(_by_judge(client, service, judge, slice)), as_json)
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


async def _by_judge(
    client: Client, service: str, name: str, slice_name: str | None
) -> dict[str, Any]:
    from ..core.model.judges import Judge
    from ..core.model.review import Item
    from ..core.upstream.client import Session
    from ..judge.grader import ModelGrader
    from ..judge.trust import standing, why_untrusted
    from ..review.by_judge import mark_of

    listed = {one["name"]: one for one in client.get("services", service, "judges")}
    if name not in listed:
        raise BadInput(f"the policy of {service} has no judge '{name}'{suggestion(name, listed)}")
    judge = Judge.model_validate_json(json.dumps(listed[name]))
    if why := why_untrusted(judge.spec, judge.model, judge.calibration, datetime.now(UTC)):
        raise Refused(standing(name, judge.calibration, why))
    assert judge.model
    path, done = ("services", service, "review"), 0
    async with Session() as session:
        grader = ModelGrader.of(session, name, judge.spec, judge.model)
        while True:
            turn = client.post(*path, "next", slice=slice_name)
            if (
                not (turn["needed"] and turn["item"])
                or grader.model.spent >= judge.spec.budget.spend_per_day
            ):
                break
            mark = await mark_of(grader, item := Item.model_validate(turn["item"]))
            client.post(*path, "mark", item=item.id, judge=name, **mark.model_dump())
            done += 1
    said = (
        f"{count(done, 'model-labelled review')} recorded; {turn['needed'] or 'no more is needed'}"
    )
    return {"message": said, "reviews": done}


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
