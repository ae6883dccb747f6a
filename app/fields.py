"""The kinds of value that requests take."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, StringConstraints, WithJsonSchema

from app import limits
from app.ids import has_control_character

# An http(s) address, or a path on the forum's own site.
LINK = r"^(?i:https?://|/[^/\\\s])[^\x00-\x1f\x7f]*$"


def _digits(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _plain(text: str) -> str:
    if has_control_character(text):
        raise ValueError("Should hold no line break or other control character")
    return text


def _link(text: str) -> str:
    if not re.fullmatch(LINK, text):
        raise ValueError("Should be an http(s) address, or a path that starts with /")
    return text


TextId = Annotated[str, StringConstraints(min_length=1, max_length=limits.ID_LENGTH), AfterValidator(_plain)]
Id = Annotated[
    TextId,
    BeforeValidator(_digits),
    WithJsonSchema({"anyOf": [{"type": "string", "minLength": 1, "maxLength": limits.ID_LENGTH}, {"type": "integer"}]}),
]
"""An id in JSON, where an integer is taken as its digits."""
Name = Annotated[str, StringConstraints(max_length=limits.TITLE_LENGTH, pattern=r"^[^\x00]*$")]
Link = Annotated[str, StringConstraints(max_length=limits.URL_LENGTH), AfterValidator(_link)]


class Strict(BaseModel):
    """A misspelt field is an error, since ignoring it could leave a thread on show."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)
