"""Errors as RFC 9457 problem documents."""

import logging
import re
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from app.errors import BusyError, ConflictError, MissingError, UserError
from app.store.database import UNAVAILABLE, UnavailableError

MEDIA_TYPE = "application/problem+json"
FAULTS_SHOWN = 20
# How Pydantic names each kind that a field may be.
UNION_TAG = re.compile(r"constrained-|(literal|list)\[")
EXPECTED = (HTTPException, RequestValidationError, UserError, *UNAVAILABLE)

logger = logging.getLogger("threadlift")


class FieldFault(BaseModel):
    field: str
    message: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldFault] = []


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": description, "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}}
    for status, description in {
        "4XX": "The key or the input is at fault.",
        "503": "The database can't be reached.",
    }.items()
}


def openapi_with_problems(app: FastAPI) -> dict[str, Any]:
    document, schema = FastAPI.openapi(app), Problem.model_json_schema(ref_template="#/components/schemas/{model}")
    document["components"]["schemas"].update(schema.pop("$defs"), Problem=schema)
    return document


def field_faults(errors: Sequence[Mapping[str, Any]]) -> list[FieldFault]:
    """Pydantic's errors, without the input that they quote."""
    messages: dict[str, list[str]] = {}
    for error in errors[:FAULTS_SHOWN]:
        place = [str(part) for part in error["loc"] if not UNION_TAG.match(str(part))]
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] == "json_invalid":
            place, message = ["body"], f"Not valid JSON, at character {place[-1]}"
        elif isinstance(error.get("input"), bytes):
            message = "Send JSON, with the header Content-Type: application/json"
        if len(place) > 1 and place[0] in ("body", "query", "path"):
            del place[0]
        messages.setdefault(".".join(place) or "item", []).append(message)
    return [FieldFault(field=field, message=", or: ".join(told)) for field, told in messages.items()]


def summarise(faults: list[FieldFault]) -> str:
    return "; ".join(f"{fault.field}: {fault.message}" for fault in faults)


def problem(
    status: int, detail: str, faults: Sequence[FieldFault] = (), headers: Mapping[str, str] | None = None
) -> Response:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=list(faults))
    return Response(orjson.dumps(body.model_dump(exclude=None if faults else {"errors"})), status, headers, MEDIA_TYPE)


def explain(error: Exception) -> Response:
    """The answer to one of the EXPECTED errors."""
    match error:
        case HTTPException():
            return problem(error.status_code, error.detail, headers=error.headers)
        case RequestValidationError():
            faults = field_faults(error.errors())
            return problem(422, summarise(faults), faults)
        case BusyError():
            return problem(429, str(error), headers={"Retry-After": "5"})
        case UserError():
            return problem({MissingError: 404, ConflictError: 409}.get(type(error), 422), str(error))
    logger.warning("The database failed a request", exc_info=error)
    cause = error if isinstance(error, UnavailableError) else "The database can't be reached."
    return problem(503, f"{cause} Send the request again shortly.", headers={"Retry-After": "1"})


def failure() -> Response:
    return problem(500, "Threadlift failed. Its log has the cause, under this reply's X-Request-ID.")


def handle_errors(app: FastAPI) -> None:
    async def answer(request: Request, error: Exception) -> Response:
        return explain(error)

    for kind in EXPECTED:
        app.add_exception_handler(kind, answer)

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> Response:
        return failure()
