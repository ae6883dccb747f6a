"""What became of the posts that came in."""

from dataclasses import dataclass, field

import polars as pl

from app import clock
from app.errors import UserError
from app.ingest.table import REJECTED, Table
from app.store.posts import Plan


@dataclass
class Report:
    rejected: pl.DataFrame = field(default_factory=REJECTED.to_frame)
    unit: str = "line"
    columns: dict[str, str] = field(default_factory=dict)
    source_notes: list[str] = field(default_factory=list)
    span: tuple[int, int] | None = None
    """The times of the first and the last post."""
    revised: int = 0
    """Stored posts that a connector moved, restored or deleted."""
    may_be_empty: bool = False
    accepted: int = 0
    duplicates: int = 0
    undeclared_forums: list[str] = field(default_factory=list)
    unmoved_threads: list[str] = field(default_factory=list)
    unrestricted_threads: list[str] = field(default_factory=list)
    forum_keys: set[int] = field(default_factory=set)

    def take(self, table: Table) -> None:
        """What was learned in reading these rows."""
        self.unit, self.columns = table.unit, table.columns
        self.rejected = pl.concat([self.rejected, table.rejected]).sort("row")
        self.source_notes = list(dict.fromkeys(self.source_notes + table.notes))
        if len(table.rows):
            times = [
                *table.rows.select(first=pl.min("created_at"), last=pl.max("created_at")).row(0),
                *(self.span or ()),
            ]
            self.span = min(times), max(times)

    def count(self, plan: Plan) -> None:
        self.revised += len(plan.revisions)
        self.accepted += len(plan.posts)
        self.duplicates += plan.duplicates
        self.rejected = pl.concat([self.rejected, plan.conflicts]).sort("row")
        self.unmoved_threads = list(dict.fromkeys(self.unmoved_threads + plan.unmoved_threads))
        self.unrestricted_threads = list(dict.fromkeys(self.unrestricted_threads + plan.unrestricted_threads))
        self.forum_keys |= plan.thread_forums

    def require_usable(self) -> None:
        if self.accepted or self.duplicates or self.may_be_empty:
            return
        if self.rejected.is_empty():
            raise UserError("The source has no posts, so nothing was imported.")
        row, reason = self.rejected.row(0)
        raise UserError(
            f"Nothing was imported: all {len(self.rejected):,} rows were rejected. "
            f"The first is {self.unit} {row}, {reason}."
        )

    def describe_span(self) -> list[str]:
        return [f"The posts run from {' to '.join(map(clock.to_iso, self.span))}."] if self.span else []

    def notes(self, how_to_declare: str) -> list[str]:
        notes = list(dict.fromkeys(self.source_notes))
        if self.revised:
            notes.append(f"Stored posts that were deleted, moved or restored, as in the source: {self.revised:,}.")
        if self.undeclared_forums:
            notes.append(
                f"No sidebar shows these forums until you declare who may read them: "
                f"{_some(self.undeclared_forums)}. Use {how_to_declare}."
            )
        if self.unmoved_threads:
            notes.append(
                f"Posts name these threads under another forum than the one they are in: "
                f"{_some(self.unmoved_threads)}. They stay there until PATCH /threads moves them."
            )
        if self.unrestricted_threads:
            notes.append(
                f"Posts would close or hide these threads: {_some(self.unrestricted_threads)}. "
                "A PATCH has set their state, so only another PATCH changes it."
            )
        if self.rejected["reason"].str.contains("is already taken").sum() > max(self.accepted + self.duplicates, 10):
            notes.append("Most ids are taken. If they restart in each thread, --map post_id= leaves them out.")
        return notes


def _some(names: list[str]) -> str:
    return ", ".join(map(repr, names[:10])) + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")
