"""Answers every failure as an RFC 9457 problem."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from redis.exceptions import RedisError
from starlette.exceptions import HTTPException

from ..core.errors import PROBLEM_TYPE, LastgoodError, problem_details


def problem(status: int, detail: str) -> JSONResponse:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse(problem_details(status, detail), status, headers, PROBLEM_TYPE)


def install(app: FastAPI) -> None:
    @app.exception_handler(LastgoodError)
    async def ours(_: Request, error: LastgoodError) -> JSONResponse:
        return problem(error.status, str(error))

    @app.exception_handler(RedisError)
    async def redis(_: Request, error: RedisError) -> JSONResponse:
        return problem(503, f"Redis did not confirm this, so check before repeating it: {error}")

    @app.exception_handler(HTTPException)
    async def http(_: Request, error: HTTPException) -> JSONResponse:
        response = problem(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return problem(422, faults_in(error))


def faults_in(error: RequestValidationError) -> str:
    lines = []
    for item in error.errors():
        field = ".".join(map(str, item["loc"][1:])) or "the body, which must be JSON"
        lines.append(f"{field}: {item['msg'].removeprefix('Value error, ')}")
    return "\n".join(lines).encode(errors="replace").decode()
