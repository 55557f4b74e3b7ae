"""A job's page, and the way from a form to it."""

from collections.abc import Mapping, Sequence
from urllib.parse import quote

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from ...core.files.jobs import Job, Kind
from ...ops import jobs
from .render import page
from .visit import Visit, Visitor

router = APIRouter()


async def launch(
    visit: Visit,
    kind: Kind,
    title: str,
    arguments: Sequence[str],
    *,
    files: Mapping[str, bytes] = {},
    service: str | None = None,
) -> Response:
    """Starts the job as the visitor, and goes to its page. Make `arguments` with `jobs.command`."""
    # This end of the visitor's connection is this very console, whatever a header or setting says.
    host, port = visit.request.scope["server"]
    job = await jobs.start(
        visit.context,
        kind,
        title,
        arguments,
        token=visit.credentials.secret,
        name=visit.credentials.name,
        url=f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}",
        files=files,
        service=service,
    )
    return RedirectResponse(f"/jobs/{job.id}", 303)


@router.get("/jobs/{id}")
async def show(visit: Visitor, id: str) -> Response:
    job = await jobs.find(visit.context, id)
    return await page(visit, "job.html", job.service, job=job, onward=_onward(job))


@router.post("/jobs/{id}/cancel")
async def cancel(visit: Visitor, id: str) -> Response:
    return await visit.attempt(f"/jobs/{quote(id)}", jobs.cancel(visit.context, id))


def _onward(job: Job) -> tuple[str, str]:
    """Where its result is or, if it has none, where to try again."""
    result, home = job.result or {}, f"/services/{job.service}"
    if job.kind == "gate":
        if job.progress:
            return f"{home}/runs/{job.progress.step}", "See the run"
        return f"{home}/runs", "Back to gate runs"
    if job.kind == "refine":
        if "id" in result:
            return f"{home}/releases/proposals/{result['id']}", "See the proposal"
        return f"{home}/releases", "Back to releases"
    if "name" in result:
        return f"/datasets/{quote(result['name'])}", "See the dataset"
    return "/datasets", "Back to datasets"
