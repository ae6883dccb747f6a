"""The algorithms' names, apart from their code, which is slow to import."""

from typing import Literal

Algorithm = Literal["tabi", "latest", "newest", "hot", "random", "none"]
