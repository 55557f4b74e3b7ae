"""The pages for datasets. Those that make one have two segments, so they hide no dataset."""

from collections.abc import Awaitable
from pathlib import PurePath
from typing import Annotated, Literal
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Depends, Form, Query, Response, UploadFile

from ...core.errors import BadInput, LastgoodError
from ...core.model.dataset import MIN_ROWS, RowStatus
from ...core.model.status import Outcome
from ...datasets.chores import Upload
from ...datasets.editing import Filter
from ...datasets.options import Options
from ...ops import datasets
from .render import page
from .visit import Visit, Visitor

router = APIRouter(prefix="/datasets")

Way = Literal["row", "upload"]
Text = Annotated[str, Form()]

_ROWS = 50
_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl"}
_CELLS = ("input", "reference", "slice:category", "severity", "risk", "status")


async def _filter(
    source: str = "", status: RowStatus | Literal[""] = "", category: str = ""
) -> Filter:
    return Filter(source=source or None, status=status or None, category=category or None)


Which = Annotated[Filter, Depends(_filter)]


@router.get("")
async def every(visit: Visitor) -> Response:
    listed = await datasets.listed(visit.context)
    return await page(visit, "datasets.html", listed=listed, fewest=MIN_ROWS)


@router.get("/new/{way}")
async def new(visit: Visitor, way: Way) -> Response:
    visit.context.require("operate")
    return await _form(visit, way, dict(visit.request.query_params))


@router.post("/new/row")
async def add_row(visit: Visitor, name: Text = "", verdicts: Text = "") -> Response:
    async def added() -> Outcome:
        typed = await _typed(visit)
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
    replacing: Annotated[bool, Form()] = False,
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


@router.get("/{ref}")
async def show(
    visit: Visitor, ref: str, which: Which, number: Annotated[int, Query(alias="page", ge=1)] = 1
) -> Response:
    sheet = await datasets.sheet(visit.context, ref, which, number, _ROWS)
    versions, uses = await datasets.versions(visit.context, sheet.entry.name)
    chosen = {"source": which.source, "status": which.status, "category": which.category}
    return await page(
        visit,
        "dataset.html",
        sheet=sheet,
        size=_ROWS,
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
    saved_as = f"attachment; filename*=UTF-8''{quote(entry.name)}.{form}"
    return Response(data, media_type=_TYPES[form], headers={"Content-Disposition": saved_as})


@router.post("/{name}/remove")
async def remove(
    visit: Visitor,
    name: str,
    ids: Annotated[list[str] | None, Form(alias="id")] = None,
) -> Response:
    back = f"/datasets/{quote(name)}?{visit.request.url.query}".rstrip("?")
    return await visit.attempt(back, datasets.remove(visit.context, name, ids or ()))


async def _form(visit: Visit, way: Way, typed: dict[str, str], problem: str = "") -> Response:
    return await page(
        visit,
        f"dataset_{way}.html",
        way=way,
        typed=typed,
        problem=problem,
        names=await datasets.names(visit.context),
        services=sorted(await visit.context.store.services.names()),
    )


async def _saved(visit: Visit, way: Way, name: str, saving: Awaitable[Outcome]) -> Response:
    """On to the dataset, or else the form again, as it was filled in."""
    try:
        outcome = await saving
    except LastgoodError as error:
        response = await _form(visit, way, await _typed(visit), str(error))
        response.status_code = error.status
        return response
    return await visit.go(f"/datasets/{quote(name)}", outcome.message)


async def _typed(visit: Visit) -> dict[str, str]:
    """A browser sends each line break as CRLF."""
    sent = (await visit.request.form()).items()
    return {name: text.replace("\r\n", "\n") for name, text in sent if isinstance(text, str)}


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
