"""Reads a form, and gives a refused one back as it was filled in."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated

from fastapi import Form, Response

from ...core.errors import BadInput, LastgoodError
from .visit import Visit

Text = Annotated[str, Form()]
Tick = Annotated[bool, Form()]
Typed = dict[str, str]


async def typed_in(visit: Visit) -> Typed:
    """A browser sends each line break as CRLF."""
    sent = (await visit.request.form()).items()
    return {name: text.replace("\r\n", "\n") for name, text in sent if isinstance(text, str)}


async def or_again(
    visit: Visit, work: Awaitable[Response], form: Callable[[Typed, str], Awaitable[Response]]
) -> Response:
    """`form` takes what was typed, and why it was refused."""
    try:
        return await work
    except LastgoodError as error:
        response = await form(await typed_in(visit), str(error))
        response.status_code = error.status
        return response


def whole(text: str, what: str, least: int, most: int) -> int:
    with suppress(ValueError):
        if least <= (number := int(text)) <= most:
            return number
    raise BadInput(f"{what} is a whole number from {least} to {most}, not {text[:20]!r}")
