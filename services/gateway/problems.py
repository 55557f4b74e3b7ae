"""The gateway's own error answers, as RFC 9457 problems."""

from collections.abc import Mapping

from aiohttp import web

from ..core.errors import PROBLEM_TYPE, problem_details


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> web.Response:
    return web.json_response(
        problem_details(status, detail), status=status, headers=headers, content_type=PROBLEM_TYPE
    )
