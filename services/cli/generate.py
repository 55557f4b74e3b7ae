"""The `lastgood dataset generate` command."""

import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..core.errors import BadInput, Unavailable
from ..core.words import count
from .dataset_options import library
from .options import Actor, Files, Json, MaxSpend
from .output import say

if TYPE_CHECKING:
    from ..refine.generate import Generated, Order


def generate(
    service: str,
    release: str,
    /,
    *,
    model: str,
    into: str | None = None,
    cases: int = 20,
    mix: str = "40/30/30",
    purpose: str | None = None,
    focus: str | None = None,
    files: Files = (),
    max_spend: MaxSpend = None,
    actor: Actor = None,
    as_json: Json = False,
) -> None:
    """Have a model write labelled cases from a release's rules. Exits 3 if it falls short.

    Parameters
    ----------
    model
        The model that writes them: a manifest's file, or a release of the service.
    into
        The dataset to add them to; by default SERVICE-generated.
    cases
        How many, from 5 to 500.
    mix
        The percentages of ordinary, borderline and adversarial cases.
    purpose
        What the service is for, beyond what its prompt and artifacts say.
    focus
        What the cases should be about.
    """
    from ..refine import generate as generating
    from . import writers
    from .progress import progress

    subject = writers.subject(service, release, files, actor)
    order = generating.Order(
        policy=subject.policy,
        release=subject.candidate,
        dataset=into or f"{service}-generated",
        size=cases,
        mix=_shares(mix),
        purpose=purpose,
        focus=focus,
    )
    writer = writers.writer(model, subject, files, max_spend, actor)
    with progress() as show:
        result = generating.generate(
            order, writer, library(), lambda done, total: show("writing cases", done, total)
        )
    say(_told(order, result) | {"calls": writer.calls, "spent": writer.spent}, as_json)
    if result.stopped:
        sys.exit(Unavailable.exit_code)


def _shares(mix: str) -> Sequence[float]:
    try:
        return [float(part.strip().removesuffix("%")) for part in re.split("[/,:]", mix)]
    except ValueError:
        raise BadInput(f"--mix takes three percentages such as 40/30/30, not {mix!r}") from None


def _told(order: "Order", result: "Generated") -> dict[str, Any]:
    from . import dataset_views as views

    added, kinds = len(result.rows), {kind: result.kinds[kind] for kind in order.quotas}
    notes = [f"dropped {count(n, 'case')}: {why}" for why, n in result.dropped.items()]
    if result.stopped:
        notes.insert(
            0, f"{order.size - added:,} short of the {order.size} asked for: {result.stopped}"
        )
    if not result.dataset:
        told = {"notes": notes, "message": "\n".join(("added nothing", *notes))}
    else:
        notes.append(f"check the labels: lastgood dataset list {order.dataset} --source generated")
        mix = ", ".join(f"{n} {kind}" for kind, n in kinds.items())
        what = f"added {count(added, 'model-labelled case')} ({mix})"
        told = views.saved(result.dataset, what, notes)
    facts = {"asked": order.size, "added": added, "kinds": kinds, "dropped": result.dropped}
    return told | facts | {"stopped": result.stopped or None}
