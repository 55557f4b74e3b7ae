"""Every error that lastgood reports to a person, with its HTTP status and exit code."""

from http import HTTPStatus

PROBLEM_TYPE = "application/problem+json"


class LastgoodError(Exception):
    status = 500
    exit_code = 3


class BadInput(LastgoodError):
    status = 422
    exit_code = 2


class NotFound(BadInput):
    status = 404


class TooLarge(BadInput):
    status = 413


class Refused(LastgoodError):
    """The request is well formed, and the service's state forbids it."""

    status = 409
    exit_code = 1


class Unauthorized(Refused):
    status = 401


class Forbidden(Refused):
    status = 403


class Unavailable(LastgoodError):
    """Something that the work needs could not be reached, or did not confirm it."""

    status = 503


def from_status(status: int, message: str) -> LastgoodError:
    """Rebuild on the client the error that the API reported."""
    kinds = (BadInput, NotFound, TooLarge, Refused, Unauthorized, Forbidden)
    return next((kind for kind in kinds if kind.status == status), Unavailable)(message)


def problem_details(status: int, detail: str) -> dict[str, str | int]:
    """An error as RFC 9457 has it."""
    title = HTTPStatus(status).phrase
    return {"type": "about:blank", "title": title, "status": status, "detail": detail}
