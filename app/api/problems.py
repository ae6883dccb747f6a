"""Errors as RFC 9457 problem documents."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from app.errors import BusyError, MissingError, UserError
from app.store.database import UNAVAILABLE

MEDIA_TYPE = "application/problem+json"
FAULTS_SHOWN = 20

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


def problem_schemas() -> dict[str, Any]:
    schema = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
    return {**schema.pop("$defs"), "Problem": schema}


def field_faults(errors: Sequence[Mapping[str, Any]]) -> list[FieldFault]:
    """Pydantic's errors, without the input that they quote."""
    faults = []
    for error in errors[:FAULTS_SHOWN]:
        place = [str(part) for part in error["loc"]]
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] == "json_invalid":
            place, message = ["body"], f"Not valid JSON, at character {place[-1]}"
        elif isinstance(error.get("input"), bytes):
            message = "Send JSON, with the header Content-Type: application/json"
        if len(place) > 1 and place[0] in ("body", "query", "path"):
            del place[0]
        faults.append(FieldFault(field=".".join(place) or "item", message=message))
    return faults


def summarise(faults: list[FieldFault]) -> str:
    return "; ".join(f"{fault.field}: {fault.message}" for fault in faults)


def problem(
    status: int, detail: str, faults: Sequence[FieldFault] = (), headers: Mapping[str, str] | None = None
) -> Response:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=list(faults))
    return Response(orjson.dumps(body.model_dump(exclude=None if faults else {"errors"})), status, headers, MEDIA_TYPE)


def refusal(error: HTTPException) -> Response:
    return problem(error.status_code, error.detail, headers=error.headers)


def invalid_input(errors: Sequence[Mapping[str, Any]]) -> Response:
    faults = field_faults(errors)
    return problem(422, summarise(faults), faults)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        return refusal(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return invalid_input(error.errors())

    @app.exception_handler(UserError)
    async def mendable(request: Request, error: UserError) -> Response:
        if isinstance(error, BusyError):
            return problem(429, str(error), headers={"Retry-After": "5"})
        return problem(404 if isinstance(error, MissingError) else 422, str(error))

    async def unavailable(request: Request, error: Exception) -> Response:
        logger.warning("The database failed a request: %s", error)
        return problem(
            503, "The database can't be reached. Send the request again shortly.", headers={"Retry-After": "1"}
        )

    for kind in UNAVAILABLE:
        app.add_exception_handler(kind, unavailable)

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> Response:
        return problem(500, "Threadlift failed. Its log has the cause.")
