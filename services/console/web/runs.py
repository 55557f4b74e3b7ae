"""The pages for gate runs."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, Response

from ...core.errors import NotFound, Refused
from ...core.files.jobs import Job
from ...core.model.base import Name
from ...core.model.manifest import as_written
from ...core.model.policy import Verdicts
from ...ops import jobs, runs
from .forms import Text, Tick, Typed, or_again, typed_in
from .jobs import launch
from .paging import Paging, Start
from .render import attachment, page
from .visit import Visit, Visitor

router = APIRouter(prefix="/services/{service}/runs")

_RUNS, _ROWS = 25, 50
_THRESHOLD, _PROMPT = "threshold:", "prompt.md"


@router.get("")
async def listing(visit: Visitor, service: Name, start: Start = 0, release: str = "") -> Response:
    return await _listing(visit, service, {"release": release}, start=start)


@router.post("")
async def begin(
    visit: Visitor,
    service: Name,
    release: Text = "",
    dataset: Text = "",
    model: Text = "",
    smoke: Tick = False,
    no_model: Tick = False,
) -> Response:
    typed = await typed_in(visit)
    files = {_PROMPT: typed["prompt"].encode()} if typed.get("prompt", "").strip() else {}
    thresholds = {
        field.removeprefix(_THRESHOLD): score.strip()
        for field, score in typed.items()
        if field.startswith(_THRESHOLD) and score.strip()
    }

    async def launched() -> Response:
        await runs.check(visit.context, service, release, dataset, thresholds)
        arguments = jobs.command(
            "gate run",
            service,
            release,
            dataset=dataset,
            smoke=smoke,
            prompt=_PROMPT if files else None,
            model=jobs.Text(model.strip()),
            threshold=[jobs.Text(f"{label}={score}") for label, score in thresholds.items()],
            no_model=no_model,
        )
        title = f"Gate run of {release} on {dataset}"
        return await launch(visit, "gate", title, arguments, files=files, service=service)

    return await or_again(visit, launched(), partial(_listing, visit, service))


@router.get("/{id}")
async def show(
    visit: Visitor, service: Name, id: Name, start: Start = 0, every: bool = False
) -> Response:
    found = await runs.find(visit.context, service, id)
    report = found.report
    return await page(
        visit,
        "run.html",
        service,
        found=found,
        report=report,
        job=_job_on(id, await jobs.listed(visit.context, "gate", service, running=True)),
        obstacle=report and await runs.obstacle(visit.context, report),
        rows=await runs.rows(visit.context, found, start, _ROWS),
        paging=Paging(start, _ROWS, report.rows - report.holdout if report else 0),
        every=every,
        tone_of=_tone_of,
    )


@router.get("/{id}/report.json")
async def signed_report(visit: Visitor, service: Name, id: Name) -> Response:
    if not (report := (await runs.find(visit.context, service, id)).report):
        raise NotFound(f"run {id} has no report yet")
    return attachment(f"{id}.json", as_written(report) + "\n", "application/json")


@router.get("/{id}/rows.csv")
async def every_row(visit: Visitor, service: Name, id: Name) -> Response:
    data = await runs.as_csv(visit.context, await runs.find(visit.context, service, id))
    return attachment(f"{id}.csv", data, "text/csv")


@router.post("/{id}/resume")
async def resume(
    visit: Visitor,
    service: Name,
    id: Name,
    max_spend: Annotated[float | None, Form(gt=0, allow_inf_nan=False)] = None,
) -> Response:
    found = await runs.find(visit.context, service, id)
    if not found.can_resume:
        raise Refused(f"run {id} is finished, or was made from files and not from this console")
    title = f"Gate run of {found.release} on {found.dataset}, resumed"
    arguments = jobs.command("gate resume", id, max_spend=max_spend)
    return await launch(visit, "gate", title, arguments, service=service)


@router.post("/{id}/rollout")
async def start_rollout(visit: Visitor, service: Name, id: Name, retry: Tick = False) -> Response:
    home = f"/services/{service}"
    starting = runs.start_rollout(visit.context, service, id, retry=retry)
    return await visit.attempt(f"{home}/runs/{id}", starting, then=home)


async def _listing(
    visit: Visit, service: str, typed: Typed, problem: str = "", start: int = 0
) -> Response:
    found, total = await runs.listed(visit.context, service, start, _RUNS)
    running = await jobs.listed(visit.context, "gate", service, running=True)
    return await page(
        visit,
        "runs.html",
        service,
        found=[one for one in found if not _job_on(one.id, running)],
        running=running,
        paging=Paging(start, _RUNS, total),
        choices=await runs.choices(visit.context, service),
        typed=typed,
        problem=problem,
    )


def _job_on(run: str, running: list[Job]) -> Job | None:
    return next((job for job in running if job.progress and job.progress.step == run), None)


def _tone_of(expected: str, actual: str, verdicts: Verdicts | None) -> str:
    """Of a cell of a confusion matrix. A wrong severity is on the right side of enforcing."""
    right = expected.split("|")
    if actual in right:
        return "good"
    sides = (verdicts.allowing, verdicts.enforcing) if verdicts else ()
    return "warn" if any({*right, actual} <= set(side) for side in sides) else "bad"
