"""Match a file's column names to fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from app.errors import UserError


def simplify(name: str) -> str:
    """`Posted Time`, `posted_time` and `postedTime` are one name."""
    return "".join(character for character in name.casefold() if character.isalnum()) or name.strip()


@dataclass(frozen=True)
class Layout:
    """The fields of one kind of file."""

    names: Mapping[str, str]
    """Each field's usual column names, simplified, separated by spaces and best first."""
    required: tuple[str, ...]
    chosen: Mapping[str, str] = field(default_factory=dict)
    """The user's own choices. An empty one leaves its field out."""
    remedy: str = "Name it with --map {field}=COLUMN."

    def choosing(self, chosen: Mapping[str, str]) -> Self:
        for name in chosen:
            if name not in self.names:
                raise UserError(f"--map: there is no field {name!r}. The fields are {', '.join(self.names)}.")
            if name in self.required and not chosen[name]:
                raise UserError(f"--map {name}=: this field is required, so it needs a column.")
        return replace(self, chosen=chosen)

    def match(self, header: Sequence[str]) -> dict[str, int]:
        """The position of each field that the header has."""
        simple = [simplify(name) for name in header]
        found = {}
        for name, column in self.chosen.items():
            if column and simplify(column) in simple:
                found[name] = header.index(column) if column in header else simple.index(simplify(column))
        for name, usual in self.names.items():
            free = (simple.index(option) for option in usual.split() if option in simple)
            position = next((position for position in free if position not in found.values()), None)
            if name not in self.chosen and position is not None:
                found[name] = position
        return found

    def fit(self, header: Sequence[str]) -> tuple[int, int]:
        """Higher for a row that is more like a header."""
        found = self.match(header)
        return sum(name in found for name in self.required), len(found)

    def locate(self, header: Sequence[str]) -> dict[str, int]:
        """Like `match`, but a missing or doubled column is an error."""
        found = self.match(header)
        columns = ", ".join(repr(name[:40]) for name in header[:30] if name)
        for name, column in self.chosen.items():
            if column and name not in found:
                raise UserError(f"--map {name}={column}: the file has no such column. It has {columns}.")
        if missing := [name for name in self.required if name not in found]:
            raise UserError(
                f"Found no column for {' or '.join(missing)} among {columns}. {self.remedy.format(field=missing[0])}"
            )
        for position in found.values():
            if header.count(header[position]) > 1:
                raise UserError(f"Two columns are named {header[position]!r}. Rename or remove one.")
        return found
