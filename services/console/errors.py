"""Gives every failure a status and a reason. The API answers them as RFC 9457 problems."""

from collections.abc import Callable, Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from redis.exceptions import RedisError
from starlette.exceptions import HTTPException

from ..core.errors import PROBLEM_TYPE, LastgoodError, problem_details


def problem(status: int, detail: str) -> JSONResponse:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse(problem_details(status, detail), status, headers, PROBLEM_TYPE)


def install(app: FastAPI, answer: Callable[[Request, int, str], Response]) -> None:
    @app.exception_handler(LastgoodError)
    async def ours(request: Request, error: LastgoodError) -> Response:
        return answer(request, error.status, str(error))

    @app.exception_handler(RedisError)
    async def redis(request: Request, error: RedisError) -> Response:
        why = f"Redis did not confirm this, so check before repeating it: {error}"
        return answer(request, 503, why)

    @app.exception_handler(HTTPException)
    async def http(request: Request, error: HTTPException) -> Response:
        response = answer(request, error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        lines = []
        for fault in error.errors():
            field = ".".join(map(str, fault["loc"][1:])) or "the body, which must be JSON"
            lines.append(f"{field}: {complaint(fault)}")
        return answer(request, 422, "\n".join(lines).encode(errors="replace").decode())


def complaint(fault: Mapping[str, Any]) -> str:
    """What one of pydantic's errors says."""
    return str(fault["msg"]).removeprefix("Value error, ")
