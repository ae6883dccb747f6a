"""What the site's ids may be."""

import re

from app import limits
from app.errors import UserError

GUEST = 0
"""The member key of a post with no author. No member has it."""

CONTROL_CHARACTERS = r"[\x00-\x1f\x7f]"
has_control_character = re.compile(CONTROL_CHARACTERS).search


def check_id(name: str, text: str) -> str:
    """For ids typed in a terminal, which can hold bytes that are no text."""
    if not 0 < len(text) <= limits.ID_LENGTH or has_control_character(text) or re.search("[\ud800-\udfff]", text):
        raise UserError(f"{name}: {text[:60]!r} should be 1 to {limits.ID_LENGTH} characters of text, on one line.")
    return text
