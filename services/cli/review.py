"""review."""

from datetime import UTC, datetime
from typing import Any, get_args

from ..console.client import Client
from ..core.errors import BadInput, Refused
from ..core.words import count
from .connect import console
from .dataset_options import Severity, library
from .options import Actor, Json
from .output import print_json, say, tell

_KEYS = {"a": "a", "b": "b", "=": "both", "n": "neither", "?": "unsure"}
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
            tell(str(error))
        turn = client.post(*path, "next", slice=slice_name)
    rest = turn["needed"] or ("the rollout needs no more" if was_needed else "none is needed")
    if not turn["item"]:
        rest += ", and no disagreement is left to review yet"
    tell(f"{count(done, 'review')} recorded; {rest}")


async def _by_judge(
    client: Client, service: str, name: str, slice_name: str | None
) -> dict[str, Any]:
    from ..core.model.review import Item
    from ..core.upstream.client import Session
    from ..judge.grader import ModelGrader
    from ..judge.trust import standing, why_untrusted
    from ..review.by_judge import mark_of
    from .judge_steps import named, served

    judge = named(served(client, service), service, name)
    if why := why_untrusted(judge.spec, judge.model, judge.calibration, datetime.now(UTC)):
        raise Refused(standing(name, judge.calibration, why))
    assert judge.model
    path, done = ("services", service, "review"), 0
    async with Session() as session:
        grader = ModelGrader.of(session, name, judge.spec, judge.model)
        while True:
            turn = client.post(*path, "next", slice=slice_name)
            is_affordable = grader.model.spent < judge.spec.budget.spend_per_day
            if not (turn["needed"] and turn["item"] and is_affordable):
                break
            mark = await mark_of(grader, item := Item.model_validate(turn["item"]))
            client.post(*path, "mark", item=item.id, judge=name, **mark.model_dump())
            done += 1
    rest = turn["needed"] or "no more is needed"
    return {"message": f"{count(done, 'model-labelled review')} recorded; {rest}", "reviews": done}


def _ask() -> dict[str, str | None] | None:
    while True:
        try:
            key, *words = input(_QUESTION).split() or [""]
        except (EOFError, KeyboardInterrupt):
            return None
        if key.lower() == "q":
            return None
        if right := _KEYS.get(key.lower()):
            is_graded = words and words[0].lower() in get_args(Severity)
            severity = words.pop(0).lower() if is_graded else "medium"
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
