"""The pages for releases. One has a single segment and a proposal two, so neither hides."""

import json
from functools import partial
from typing import Literal

from fastapi import APIRouter, Response

from ...core.errors import NotFound, Unavailable
from ...core.model.base import Name
from ...core.model.manifest import as_written
from ...ops import datasets, jobs, proposals, releases, report, rollout, writers
from .forms import Text, Tick, Typed, or_again, whole
from .jobs import launch
from .paging import Paging, Start
from .render import page
from .visit import Visit, Visitor

router = APIRouter(prefix="/services/{service}/releases")

_LINES = 20
_TEXT = 100_000
"""Bytes shown of each of a release's files."""


@router.get("")
async def history(
    visit: Visitor, service: Name, start: Start = 0, before: Name | None = None
) -> Response:
    known = await releases.versions(visit.context, service)
    try:
        proposed, trouble = await proposals.listed(visit.context, service), ""
    except Unavailable as error:
        proposed, trouble = [], str(error)
    undecided = [one for one in proposed if one.state == "proposed"]
    return await page(
        visit,
        "releases.html",
        service,
        known=known,
        versions=known.versions[::-1][start : start + _LINES],
        paging=Paging(start, _LINES, len(known.versions)),
        past=await releases.rollouts(visit.context, service, _LINES, before),
        before=before,
        proposals=undecided + [one for one in proposed if one.state != "proposed"][:5],
        trouble=trouble,
        running=await jobs.listed(visit.context, "refine", service, running=True),
    )


@router.get("/{release}")
async def show(visit: Visitor, service: Name, release: Name, against: str = "") -> Response:
    return await _release_page(visit, service, release, {}, against=against.strip())


@router.post("/{release}/rollout")
async def bring_back(visit: Visitor, service: Name, release: Name, retry: Tick = False) -> Response:
    home = f"/services/{service}"
    starting = rollout.start(visit.context, service, release, retry=retry)
    return await visit.attempt(f"{home}/releases/{release}", starting, then=home)


@router.post("/{release}")
async def refine(
    visit: Visitor,
    service: Name,
    release: Name,
    dataset: Text = "",
    model: Text = "",
    passes: Text = "3",
    target: Text = "85",
) -> Response:
    """At the page's own address, so that a refused form's kill button stays live."""

    async def launched() -> Response:
        await writers.check(visit.context, service, release, model)
        await datasets.check_listed(visit.context, dataset)
        arguments = jobs.command(
            "refine",
            service,
            release,
            dataset=dataset,
            model=model,
            passes=whole(passes, "the number of passes", 1, 5),
            target=whole(target, "the target", 70, 95),
        )
        title = f"Refining {release} on {dataset}"
        return await launch(visit, "refine", title, arguments, service=service)

    return await or_again(visit, launched(), partial(_release_page, visit, service, release))


@router.get("/proposals/{name}")
async def proposal(visit: Visitor, service: Name, name: str) -> Response:
    found = await proposals.find(visit.context, service, name)
    return await page(visit, "proposal.html", service, proposal=found)


@router.post("/proposals/{name}/{verb}")
async def decide(
    visit: Visitor, service: Name, name: Name, verb: Literal["accept", "reject"]
) -> Response:
    operation = proposals.accept if verb == "accept" else proposals.reject
    back = f"/services/{service}/releases/proposals/{name}"
    return await visit.attempt(back, operation(visit.context, service, name))


async def _release_page(
    visit: Visit, service: str, name: str, typed: Typed, problem: str = "", against: str = ""
) -> Response:
    context = visit.context
    release = await releases.release(context, service, name)
    known = await releases.versions(context, service)
    against = against or (await report.state_of(context, service)).stable_without(name) or ""
    changes, trouble = None, ""
    try:
        changes = await releases.diff(context, service, name, against) if against else None
    except NotFound as error:
        trouble = str(error)
    return await page(
        visit,
        "release.html",
        service,
        release=release,
        manifest=json.dumps(json.loads(as_written(release.manifest)), indent=2, ensure_ascii=False),
        most=_TEXT,
        known=known,
        version=next((one for one in known.versions if one.release == name), None),
        against=against,
        changes=changes,
        datasets=await datasets.names(context),
        typed=typed,
        problem=problem,
        trouble=trouble,
    )
