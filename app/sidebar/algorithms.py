"""The algorithms' names, apart from their code, which is slow to import."""

from typing import Literal, get_args

Algorithm = Literal["tabi-live", "tabi", "teabif", "latest", "newest", "hot", "random", "none"]

DEFAULT_ALGORITHM: str = "tabi-live"
EVALUATED: tuple[Algorithm, ...] = tuple(name for name in get_args(Algorithm) if name != "none")
EVALUATED_JOINS = 5000
