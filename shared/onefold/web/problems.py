"""The one place where errors become HTTP, as RFC 9457 problem documents."""

from http import HTTPStatus
from typing import Any

import psycopg
from pydantic import ConfigDict, Field

from onefold import errors
from onefold.errors import FieldError
from onefold.jsontext import to_json
from onefold.logs import log_fault
from onefold.models import Model
from onefold.web.payloads import Payload
from onefold.web.responses import response

MEDIA_TYPE = "application/problem+json"
MAX_TEXT_LENGTH = 2000


class MethodNotAllowed(errors.Refusal):
    default_code = "method_not_allowed"


STATUSES: dict[type[errors.Refusal], int] = {
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    MethodNotAllowed: 405,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.Invalid: 422,
}


class ProblemDocument(Model):
    model_config = ConfigDict(extra="allow")

    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str
    errors: list[FieldError] = Field(default_factory=list)


def problem_for(error: Exception) -> ProblemDocument:
    """Says what the caller can act on. An unexpected error is logged without its message, which may be personal."""
    if isinstance(error, errors.Refusal):
        status = next((STATUSES[base] for base in type(error).__mro__ if base in STATUSES), 400)
        return _problem(status, error.code, error.detail, **error.extra)
    if isinstance(error, psycopg.IntegrityError) and error.diag.constraint_name:
        # The database's owner may add constraints of their own, to our tables or pointing at them.
        return _problem(409, "constraint", f"The database's constraint {error.diag.constraint_name} refuses this.")
    log_fault("A request failed", error)
    if isinstance(error, psycopg.OperationalError):
        return _problem(503, "unavailable", "The database is unavailable or busy. Try again shortly.")
    return _problem(500, "internal", "Onefold failed unexpectedly. The log has the request's id.")


def problem_response(error: Exception) -> Payload:
    problem = problem_for(error)
    headers = {
        401: {"WWW-Authenticate": "Bearer"},
        405: {"Allow": ", ".join(getattr(problem, "allowed", ()))},
        503: {"Retry-After": "1"},
    }.get(problem.status, {})
    return response(problem.status, to_json(problem).decode(), {"Content-Type": MEDIA_TYPE, **headers})


def _problem(status: int, code: str, detail: str, **extra: Any) -> ProblemDocument:
    problem = ProblemDocument(
        title=HTTPStatus(status).phrase, status=status, code=code, detail=_shortened(detail), **extra
    )
    problem.errors = [
        FieldError(field=_shortened(each["field"]), message=_shortened(each["message"])) for each in problem.errors
    ]
    return problem


def _shortened(text: str) -> str:
    """A refusal may quote megabytes of its request, such as an unknown field's name. Its start and end say enough."""
    half = MAX_TEXT_LENGTH // 2
    return text if len(text) <= MAX_TEXT_LENGTH else f"{text[:half]}…{text[-half:]}"
