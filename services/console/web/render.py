"""Fills the templates. Whatever goes into one is escaped, so users' text stays text."""

from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from ...core import words
from ...core.model.state import ServiceState
from ...gate.formats import wording
from ...ops import report
from .visit import Visit


def _moment(at: datetime) -> str:
    at = at.astimezone(UTC)
    return f"{at:%H:%M:%S}" if at.date() == datetime.now(UTC).date() else f"{at:%Y-%m-%d %H:%M}"


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals["wording"] = wording
_TEMPLATES.filters.update(
    count=words.count,
    duration=words.duration,
    figure=words.figure,
    percent=words.percent,
    limit=lambda row: words.limit(row.limit, row.unit, is_floor=row.limit_is_floor),
    share=wording.share,
    moment=_moment,
    number="{:,}".format,
)


def render(template: str, status: int = 200, /, **values: Any) -> Response:
    blank = {"visit": None, "service": None, "note": None, "target": None}
    return HTMLResponse(_TEMPLATES.get_template(template).render(blank | values), status)


async def page(
    visit: Visit, template: str, service: str | None = None, /, **values: Any
) -> Response:
    """A service's pages all have its tabs and its kill button."""
    state = await report.state_of(visit.context, service) if service else None
    note = None if visit.is_refresh else await visit.note()
    target = state and _target(state)
    return render(
        template, visit=visit, service=service, state=state, note=note, target=target, **values
    )


def attachment(name: str, content: str | bytes, media_type: str) -> Response:
    saved_as = f"attachment; filename*=UTF-8''{quote(name)}"
    return Response(content, media_type=media_type, headers={"Content-Disposition": saved_as})


def failure(request: Request, status: int, detail: str) -> Response:
    visit = getattr(request.state, "visit", None)
    return render(
        "failure.html", status, visit=visit, title=HTTPStatus(status).phrase, detail=detail
    )


def _target(state: ServiceState) -> str | None:
    """What the button kills: the candidate, or else a stable release that has one to go back to."""
    return state.running.candidate if state.running else state.previous and state.stable
