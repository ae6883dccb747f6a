"""Read a query or a form with one validation. FastAPI's way, field by field, can cost more than the route's work."""

from collections.abc import Iterable
from functools import cache
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

Model = TypeVar("Model", bound=BaseModel)


def query_pairs(query_string: bytes) -> list[tuple[str, str]]:
    return parse_qsl(query_string.decode(errors="replace"), keep_blank_values=True)


def read_pairs(model: type[Model], pairs: Iterable[tuple[str, Any]]) -> Model:
    fields: dict[str, Any] = {}
    repeatable = _repeatable(model)
    for name, value in pairs:
        if name in repeatable:
            fields.setdefault(name, []).append(value)
        else:
            fields[name] = value
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error


def documented_query(model: type[BaseModel]) -> dict[str, Any]:
    """For a route's `openapi_extra`."""
    fields = model.model_json_schema()["properties"]
    return {
        "parameters": [
            {"name": name, "in": "query", "description": schema.get("description", ""), "schema": schema}
            for name, schema in fields.items()
        ]
    }


@cache
def _repeatable(model: type[BaseModel]) -> frozenset[str]:
    return frozenset(name for name, field in model.model_fields.items() if isinstance(field.default, list))
