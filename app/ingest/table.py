"""Rows of text on their way in, and what was rejected so far."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

REJECTED = pl.Schema({"row": pl.Int64, "reason": pl.String})
# How databases write a missing value into text.
BLANKS = ["", "\\N", "NULL"]


@dataclass
class Table:
    rows: pl.DataFrame
    """`row`, the place in the source, and a column for each field. Empty cells are null."""
    columns: dict[str, str] = field(default_factory=dict)
    """The source's own name for each field."""
    rejected: pl.DataFrame = field(default_factory=REJECTED.to_frame)
    unit: str = "line"
    """What `row` counts."""
    notes: list[str] = field(default_factory=list)
    """What the user should know about how the rows were read."""
    bots: list[str] = field(default_factory=list)
    """The source's own robots."""

    def drop_blanks(self) -> None:
        """Trim each cell, make the empty ones null, and leave out the empty rows."""
        cells = pl.exclude("row")
        rows = self.rows.with_columns(cells.str.strip_chars()).with_columns(pl.when(~cells.is_in(BLANKS)).then(cells))
        self.rows = rows.filter(pl.any_horizontal(cells.is_not_null()))

    def reject(self, faults: Iterable[pl.Expr]) -> None:
        """Move out each row for which one of the expressions gives a reason."""
        judged = self.rows.with_columns(reason=pl.coalesce(faults))
        self.rejected = pl.concat([self.rejected, judged.select("row", "reason").drop_nulls("reason")])
        self.rows = judged.filter(pl.col("reason").is_null()).drop("reason")


def fault(condition: pl.Expr, name: str, problem: str, *, quoting: str | None = None) -> pl.Expr:
    """The reason to reject a row where the condition holds. It can quote the start of a column."""
    if quoting is None:
        return pl.when(condition).then(pl.lit(f"{name}: {problem}"))
    return pl.when(condition).then(
        pl.concat_str(pl.lit(f"{name}: '"), pl.col(quoting).str.head(60), pl.lit(f"' {problem}"))
    )


def rejections(reasons: list[tuple[int, str]]) -> pl.DataFrame:
    return pl.DataFrame(reasons, REJECTED, orient="row")
