"""The pages for datasets. Those that make one have two segments, so they hide no dataset."""

from collections.abc import Awaitable
from functools import partial
from pathlib import PurePath
from typing import Annotated, Literal
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Depends, Form, Response, UploadFile

from ...core.errors import BadInput
from ...core.model.base import Name
from ...core.model.dataset import MIN_ROWS, RowStatus
from ...core.model.status import Outcome
from ...datasets.chores import Upload
from ...datasets.editing import Filter
from ...datasets.library import check_name
from ...datasets.options import Options
from ...ops import datasets, jobs, releases, report, writers
from .forms import Text, Tick, Typed, or_again, typed_in, whole
from .jobs import launch
from .paging import Paging, Start
from .render import attachment, page
from .visit import Visit, Visitor

router = APIRouter(prefix="/datasets")

Way = Literal["row", "upload", "generate"]

_ROWS = 50
_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl"}
_KINDS = ("ordinary", "borderline", "adversarial")
_CELLS = ("input", "reference", "slice:category", "severity", "risk", "status")


async def _filter(
    source: str = "", status: RowStatus | Literal[""] = "", category: str = ""
) -> Filter:
    return Filter(source=source or None, status=status or None, category=category or None)


Which = Annotated[Filter, Depends(_filter)]


@router.get("")
async def every(visit: Visitor) -> Response:
    listed = await datasets.listed(visit.context)
    running = await jobs.listed(visit.context, "generate", running=True)
    return await page(visit, "datasets.html", listed=listed, running=running, fewest=MIN_ROWS)


@router.get("/new/{way}")
async def new(visit: Visitor, way: Way) -> Response:
    visit.context.require("operate")
    return await _form(visit, way, dict(visit.request.query_params))


@router.post("/new/row")
async def add_row(visit: Visitor, name: Text = "", verdicts: Text = "") -> Response:
    async def added() -> Outcome:
        typed = await typed_in(visit)
        cells = {cell: typed[cell] for cell in _CELLS if typed.get(cell, "").strip()}
        if "reference" not in cells:
            raise BadInput("say which verdict or answer is expected")
        options = await datasets.options_for(visit.context, verdicts, Options(source="manual"))
        return await datasets.add_row(visit.context, name.strip(), cells, options)

    return await _saved(visit, "row", name.strip(), added())


@router.post("/new/upload")
async def upload(
    visit: Visitor,
    file: UploadFile | None = None,
    name: Text = "",
    verdicts: Text = "",
    columns: Text = "",
    labels: Text = "",
    slices: Text = "",
    encoding: Text = "utf-8",
    replacing: Tick = False,
) -> Response:
    path = PurePath((file and file.filename) or "")
    name = name.strip() or "-".join(path.stem.split())

    async def uploaded() -> Outcome:
        if not (file and path.name):
            raise BadInput("choose a CSV, TXT or JSONL file")
        options = Options(
            columns=_pairs(columns, "question=prompt"),
            labels=_pairs(labels, "unsafe=enforcing"),
            slices=tuple(_lines(slices)),
            encoding=encoding,
        )
        options = await datasets.options_for(visit.context, verdicts, options)
        sent = Upload(path.name, await file.read())
        return await datasets.upload(visit.context, name, sent, options, replacing=replacing)

    return await _saved(visit, "upload", name, uploaded())


@router.post("/new/generate")
async def generate(
    visit: Visitor,
    service: Annotated[Name, Form()],
    release: Text = "",
    model: Text = "",
    name: Text = "",
    cases: Text = "20",
    purpose: Text = "",
    focus: Text = "",
) -> Response:
    into = name.strip() or f"{service}-generated"

    async def launched() -> Response:
        check_name(into)
        await writers.check(visit.context, service, release, model)
        arguments = jobs.command(
            "dataset generate",
            service,
            release,
            model=model,
            into=into,
            cases=whole(cases, "the number of cases", 5, 500),
            mix=jobs.Text(_mix(await typed_in(visit))),
            purpose=jobs.Text(purpose.strip()),
            focus=jobs.Text(focus.strip()),
        )
        title = f"Generating cases for {release}, into {into}"
        return await launch(visit, "generate", title, arguments, service=service)

    return await or_again(visit, launched(), partial(_form, visit, "generate"))


@router.get("/{ref}")
async def show(visit: Visitor, ref: str, which: Which, start: Start = 0) -> Response:
    sheet = await datasets.sheet(visit.context, ref, which, start // _ROWS + 1, _ROWS)
    versions, uses = await datasets.versions(visit.context, sheet.entry.name)
    chosen = {"source": which.source, "status": which.status, "category": which.category}
    return await page(
        visit,
        "dataset.html",
        sheet=sheet,
        paging=Paging(sheet.start, _ROWS, sheet.matching),
        which=which,
        query=urlencode({facet: value for facet, value in chosen.items() if value}),
        versions=versions,
        uses=uses,
        fewest=MIN_ROWS,
    )


@router.get("/{ref}/rows/{form}")
async def download(
    visit: Visitor, ref: str, form: Literal["csv", "jsonl"], which: Which
) -> Response:
    entry, data = await datasets.download(visit.context, ref, which, form)
    return attachment(f"{entry.name}.{form}", data, _TYPES[form])


@router.post("/{name}/remove")
async def remove(
    visit: Visitor,
    name: str,
    ids: Annotated[list[str] | None, Form(alias="id")] = None,
    seen: Text = "",
) -> Response:
    back = f"/datasets/{quote(name)}?{visit.request.url.query}".rstrip("?")
    return await visit.attempt(back, datasets.remove(visit.context, name, ids or (), seen))


async def _form(visit: Visit, way: Way, typed: Typed, problem: str = "") -> Response:
    context = visit.context
    services, known, stable = sorted(await context.store.services.names()), None, None
    if way == "generate" and services:
        service = typed["service"] if typed.get("service") in services else services[0]
        known = await releases.versions(context, service)
        stable = (await report.state_of(context, service)).stable
    return await page(
        visit,
        f"dataset_{way}.html",
        way=way,
        typed=typed,
        problem=problem,
        names=await datasets.names(context),
        services=services,
        known=known,
        stable=stable,
    )


async def _saved(visit: Visit, way: Way, name: str, saving: Awaitable[Outcome]) -> Response:
    async def onward() -> Response:
        return await visit.go(f"/datasets/{quote(name)}", (await saving).message)

    return await or_again(visit, onward(), partial(_form, visit, way))


def _mix(typed: Typed) -> str:
    shares = [whole(typed.get(kind, ""), f"the share of {kind} cases", 0, 100) for kind in _KINDS]
    if sum(shares) != 100:
        raise BadInput(f"the three shares add up to {sum(shares)}%; make them add up to 100%")
    return "/".join(map(str, shares))


def _lines(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.splitlines())))


def _pairs(text: str, example: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for line in _lines(text):
        left, _, right = map(str.strip, line.rpartition("="))
        if not (left and right):
            raise BadInput(f"write one pair a line, such as {example}, not {line!r}")
        if found.setdefault(left, right) != right:
            raise BadInput(f"{left!r} is given two meanings")
    return found
