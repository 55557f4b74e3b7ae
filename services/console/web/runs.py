"""The pages for gate runs."""

from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Form, Query, Response
from pydantic import BaseModel, ConfigDict

from ...core.errors import LastgoodError, NotFound, Refused
from ...core.files.jobs import Job
from ...core.model.base import Name
from ...core.model.manifest import as_written
from ...core.model.policy import Verdicts
from ...gate.formats import wording
from ...ops import jobs, runs
from .jobs import launch
from .render import page
from .visit import Visit, Visitor

router = APIRouter(prefix="/services/{service}/runs")

Start = Annotated[int, Query(ge=0, le=10**9)]

_RUNS, _ROWS = 25, 50
_THRESHOLD, _PROMPT = "threshold:", "prompt.md"


class Wish(BaseModel):
    """The form. It also has a field for each verdict's threshold."""

    model_config = ConfigDict(extra="allow")

    release: str = ""
    dataset: str = ""
    smoke: bool = False
    prompt: str = ""
    model: str = ""
    no_model: bool = False

    @property
    def thresholds(self) -> Mapping[str, str]:
        return {
            field.removeprefix(_THRESHOLD): str(score).strip()
            for field, score in (self.model_extra or {}).items()
            if field.startswith(_THRESHOLD) and str(score).strip()
        }


@router.get("")
async def listing(visit: Visitor, service: Name, start: Start = 0, release: str = "") -> Response:
    return await _listing(visit, service, start, Wish(release=release))


async def _listing(
    visit: Visit, service: str, start: int, wish: Wish, refusal: str | None = None
) -> Response:
    found, total = await runs.listed(visit.context, service, start, _RUNS)
    running = await jobs.listed(visit.context, "gate", service, running=True)
    return await page(
        visit,
        "runs.html",
        service,
        found=[one for one in found if not _job_on(one.id, running)],
        running=running,
        paging=_paging(start, _RUNS, total),
        choices=await runs.choices(visit.context, service),
        wish=wish,
        refusal=refusal,
        wording=wording,
    )


@router.post("")
async def begin(visit: Visitor, service: Name, wish: Annotated[Wish, Form()]) -> Response:
    # A browser sends each line break as CRLF, which would make another release of the same text.
    files = {_PROMPT: wish.prompt.replace("\r\n", "\n").encode()} if wish.prompt.strip() else {}
    try:
        await runs.check(visit.context, service, wish.release, wish.dataset, wish.thresholds)
        arguments = jobs.command(
            "gate run",
            service,
            wish.release,
            dataset=wish.dataset,
            smoke=wish.smoke,
            prompt=_PROMPT if files else None,
            model=jobs.Text(wish.model.strip()),
            threshold=[jobs.Text(f"{label}={score}") for label, score in wish.thresholds.items()],
            no_model=wish.no_model,
        )
        title = f"Gate run of {wish.release} on {wish.dataset}"
        return await launch(visit, "gate", title, arguments, files=files, service=service)
    except LastgoodError as error:
        again = await _listing(visit, service, 0, wish, str(error))
        again.status_code = error.status
        return again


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
        paging=_paging(start, _ROWS, report.rows - report.holdout if report else 0),
        every=every,
        tone_of=_tone_of,
        wording=wording,
    )


@router.get("/{id}/report.json")
async def signed_report(visit: Visitor, service: Name, id: Name) -> Response:
    if not (report := (await runs.find(visit.context, service, id)).report):
        raise NotFound(f"run {id} has no report yet")
    return Response(as_written(report) + "\n", 200, _saved_as(f"{id}.json"), "application/json")


@router.get("/{id}/rows.csv")
async def every_row(visit: Visitor, service: Name, id: Name) -> Response:
    data = await runs.as_csv(visit.context, await runs.find(visit.context, service, id))
    return Response(data, 200, _saved_as(f"{id}.csv"), "text/csv")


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
async def start_rollout(
    visit: Visitor, service: Name, id: Name, retry: Annotated[bool, Form()] = False
) -> Response:
    home = f"/services/{service}"
    starting = runs.start_rollout(visit.context, service, id, retry=retry)
    return await visit.attempt(f"{home}/runs/{id}", starting, then=home)


def _job_on(run: str, running: list[Job]) -> Job | None:
    return next((job for job in running if job.progress and job.progress.step == run), None)


def _tone_of(expected: str, actual: str, verdicts: Verdicts | None) -> str:
    """Of a cell of a confusion matrix. A wrong severity is on the right side of enforcing."""
    right = expected.split("|")
    if actual in right:
        return "good"
    sides = (verdicts.allowing, verdicts.enforcing) if verdicts else ()
    return "warn" if any({*right, actual} <= set(side) for side in sides) else "bad"


def _paging(start: int, size: int, total: int) -> dict[str, Any]:
    return {"start": start, "size": size, "end": min(start + size, total), "total": total}


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{quote(name)}"'}
