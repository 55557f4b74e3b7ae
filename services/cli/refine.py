"""The `lastgood refine` command. The modules that do its work are slow to import."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ..core.errors import BadInput, Refused, Unavailable
from .dataset_options import AS_WRITTEN, Reading
from .options import Actor, Concurrency, Files, Json, MaxSpend

_USAGE = "lastgood refine SERVICE RELEASE --dataset NAME --model MANIFEST"


def refine(
    service: str | None = None,
    release: str | None = None,
    /,
    *,
    dataset: str | None = None,
    model: str | None = None,
    passes: int = 3,
    target: str = "85",
    accept: bool = False,
    reject: bool = False,
    proposal: str | None = None,
    list_all: Annotated[bool, Parameter(name="--list")] = False,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    files: Files = (),
    concurrency: Concurrency = None,
    max_spend: MaxSpend = None,
    reading: Reading = AS_WRITTEN,
    actor: Actor = None,
    as_json: Json = False,
) -> None:
    """Propose a better prompt for a release, from the rows that it fails.

    Exits 1 if the release stays under the target with no better prompt, and 3 if it was cut short.

    Parameters
    ----------
    dataset
        A file, or the NAME or NAME@VERSION of one that was imported.
    model
        The model that rewrites the prompt: a manifest's file, or a release of the service.
    passes
        The most rewrites to try, from 1 to 5.
    target
        Stop at this accuracy, from 70 to 95 percent.
    accept
        Make a new manifest of the proposal, without asking.
    reject
        Close the proposal that --proposal names. Nothing else changes.
    proposal
        Show, accept or reject an earlier proposal, by any part of its id.
    list_all
        List the proposals, newest first.
    output
        The folder for the new manifest; by default, one named after it.
    concurrency
        Calls at a time, to each release. By default the policy's.
    """
    from . import refine_steps as steps
    from . import refine_views as views

    if reject and (accept or proposal is None):
        raise BadInput("--reject goes with --proposal ID, and without --accept")
    if list_all:
        if accept or proposal or release:
            raise BadInput("--list takes only a service")
        found = [it for it in steps.proposals() if service in (None, it.before.manifest.service)]
        views.listing(found, as_json)
        return
    if proposal is not None:
        if service or dataset or model:
            raise BadInput("--proposal names earlier work, so give no service, dataset or model")
        earlier = steps.proposals().find(proposal)
        steps.settle(earlier, accept or (False if reject else None), output, actor, as_json)
        return
    if not (service and release and dataset and model):
        raise BadInput(f"say what to refine: {_USAGE}")

    from ..refine import refine as refining
    from . import gate_steps, writers
    from .progress import progress

    subject = writers.subject(service, release, files, actor)
    goal = refining.Goal(
        policy=subject.policy,
        release=subject.candidate,
        judges=subject.judges,
        passes=passes,
        target=_share(target),
        dataset=gate_steps.opened(dataset, reading, subject),
        concurrency=concurrency,
        is_from_server=not files,
    )
    writer = writers.writer(model, subject, files, max_spend, actor)
    with progress() as show:
        made = refining.refine(goal, writer, gate_steps.bench(actor), show)
    steps.proposals().add(made)
    # Work that was cut short is kept, and is for a person to accept.
    is_wanted = accept and made.after and not made.is_cut_short
    steps.settle(made, True if is_wanted else None, output, actor, as_json, may_ask=True)
    if made.is_cut_short:
        sys.exit(Unavailable.exit_code)
    if not made.after and made.start < made.target:
        sys.exit(Refused.exit_code)


def _share(target: str) -> float:
    """85, 85% and 0.85 are the same."""
    try:
        number = float(target.strip().removesuffix("%"))
    except ValueError:
        raise BadInput(f"--target takes a percentage such as 85, not {target!r}") from None
    return number if number <= 1 and "%" not in target else number / 100
