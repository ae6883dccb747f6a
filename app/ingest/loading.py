"""The one way into the store for checked posts, and the report of what became of them."""

from collections.abc import Collection
from dataclasses import dataclass, field

import polars as pl
from sqlalchemy.exc import IntegrityError

from app.errors import UserError
from app.ingest.table import Table
from app.progress import Progress, silent
from app.store.database import Database
from app.store.edits import edit_member
from app.store.forums import declare_public, undeclared_among
from app.store.posts import Plan, add_posts, count_shifted, plan_posts
from app.store.tables import DEFAULT_FORUM

# Live writes get their turn between batches.
BATCH = 100_000


@dataclass
class Report:
    rejected: pl.DataFrame
    accepted: int = 0
    duplicates: int = 0
    undeclared_forums: list[str] = field(default_factory=list)
    unmoved_threads: list[str] = field(default_factory=list)
    unrestricted_threads: list[str] = field(default_factory=list)
    forum_keys: set[int] = field(default_factory=set)

    def count(self, plan: Plan) -> None:
        self.accepted += len(plan.posts)
        self.duplicates += plan.duplicates
        self.rejected = pl.concat([self.rejected, plan.conflicts]).sort("row")
        self.unmoved_threads = list(dict.fromkeys(self.unmoved_threads + plan.unmoved_threads))
        self.unrestricted_threads = list(dict.fromkeys(self.unrestricted_threads + plan.unrestricted_threads))
        self.forum_keys |= plan.thread_forums

    def notes(self, how_to_declare: str) -> list[str]:
        notes = []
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


def receive_posts(database: Database, table: Table) -> Report:
    """Store a few posts in one transaction, which every sidebar then reflects."""
    report = Report(table.rejected)
    with database.write() as write:
        plan = plan_posts(write.connection, table.rows)
        add_posts(write, plan)
        report.count(plan)
        report.undeclared_forums = undeclared_among(write.connection, report.forum_keys)
    return report


def import_posts(
    database: Database, table: Table, *, public: bool = False, bots: Collection[str] = (), progress: Progress = silent
) -> Report:
    """Store any number of posts. It is safe to interrupt, and to repeat."""
    report = Report(table.rejected.sort("row"))
    rows = table.rows
    public_forums = _named_forums(rows) if public else set()

    def import_batch(batch: pl.DataFrame, presume_new: bool) -> Plan:
        with database.write() as write:
            plan = plan_posts(write.connection, batch, presume_new=presume_new)
            add_posts(write, plan, announce=False)
            if len(plan.conflicts) < len(batch):
                declare_public(write, public_forums)
                for bot in bots:
                    edit_member(write, bot, {"bot": True})
        return plan

    _refuse_shifted_copy(database, table)
    try:
        for offset in range(0, len(rows), BATCH):
            progress("Importing posts", offset / len(rows))
            batch = rows.slice(offset, BATCH)
            try:
                # Looking up each id is a fifth of the work, and needless while all have been new.
                report.count(import_batch(batch, presume_new=report.accepted == offset))
            except IntegrityError:
                report.count(import_batch(batch, presume_new=False))
        progress("Importing posts", 1)
        _require_usable(report, table.unit)
        with database.read() as connection:
            report.undeclared_forums = undeclared_among(connection, report.forum_keys)
    finally:
        # Duplicates too: an earlier run may have been killed before it came this far.
        if report.accepted or report.duplicates:
            with database.write() as write:
                write.touched.reload = True
    return report


def preview_import(database: Database, table: Table, *, public: bool = False) -> Report:
    """What `import_posts` would report."""
    _refuse_shifted_copy(database, table)
    report = Report(table.rejected)
    with database.read() as connection:
        plan = plan_posts(connection, table.rows)
        report.count(plan)
        new = plan.forums.filter("is_new", pl.col("key").is_in(report.forum_keys))["id"]
        undeclared = {*undeclared_among(connection, report.forum_keys), *new}
    report.undeclared_forums = sorted(undeclared - _named_forums(table.rows) if public else undeclared)
    _require_usable(report, table.unit)
    return report


def _refuse_shifted_copy(database: Database, table: Table) -> None:
    """With no post ids, the same file under another --timezone would double every post."""
    if "post_id" not in table.columns:
        sample = table.rows.gather_every(len(table.rows) // 200 + 1)
        with database.read() as connection:
            if count_shifted(connection, sample) > max(0.8 * len(sample), 5):
                raise UserError(
                    "Nothing was imported: these posts seem to be stored already, in another time zone. "
                    "Give the same --timezone as before, or start again with a new database."
                )


def _named_forums(rows: pl.DataFrame) -> set[str]:
    """Only these may be made public: a thread that was moved to a private forum must not open it."""
    first_named = rows.group_by("thread_id").agg(pl.col("forum").drop_nulls().first())["forum"]
    return set(first_named.fill_null(DEFAULT_FORUM).unique())


def _some(names: list[str]) -> str:
    return ", ".join(map(repr, names[:10])) + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")


def _require_usable(report: Report, unit: str) -> None:
    if report.accepted or report.duplicates:
        return
    if report.rejected.is_empty():
        raise UserError("The file has a header but no posts, so nothing was imported.")
    row, reason = report.rejected.row(0)
    raise UserError(
        f"Nothing was imported: all {len(report.rejected):,} rows were rejected. The first is {unit} {row}, {reason}."
    )
