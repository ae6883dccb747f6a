"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Takes the name of the current stage and the share of it that is done."""


def silent(stage: str, done: float) -> None:
    """Report to nobody."""
