"""The one way into the store for checked posts."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import polars as pl
from sqlalchemy.exc import IntegrityError

from app.errors import UserError
from app.ingest.report import Report
from app.ingest.table import Table
from app.progress import Progress, silent
from app.store.database import Database, Write
from app.store.edits import mark_bots
from app.store.forums import declare_public, undeclared_among
from app.store.posts import Plan, add_posts, count_shifted, plan_posts
from app.store.tables import DEFAULT_FORUM

# Live writes get their turn between batches.
BATCH = 100_000


def receive_posts(database: Database, table: Table) -> Report:
    """Store a few posts in one transaction, which every sidebar then reflects."""
    report = Report()
    report.take(table)
    with database.write() as write:
        plan = plan_posts(write.connection, table.rows)
        add_posts(write, plan)
        report.count(plan)
        report.undeclared_forums = undeclared_among(write.connection, report.forum_keys)
    return report


def store_batch(write: Write, rows: pl.DataFrame, bots: Collection[str], **options: bool) -> Plan:
    """The options are those of `plan_posts`."""
    plan = plan_posts(write.connection, rows, **options)
    add_posts(write, plan, for_backlog=True)
    if len(plan.conflicts) < len(rows):
        mark_bots(write, bots)
    return plan


@contextmanager
def importing(database: Database) -> Iterator[Report]:
    report = Report()
    yield report
    report.require_usable()
    with database.read() as connection:
        report.undeclared_forums = undeclared_among(connection, report.forum_keys)


def import_posts(
    database: Database, table: Table, *, public: bool = False, bots: Collection[str] = (), progress: Progress = silent
) -> Report:
    """Store any number of posts. It is safe to interrupt, and to repeat."""
    rows = table.rows
    public_forums = named_forums(rows) if public else set()

    def import_batch(batch: pl.DataFrame, presume_new: bool) -> Plan:
        with database.write() as write:
            plan = store_batch(write, batch, [*bots, *table.bots], presume_new=presume_new)
            if len(plan.conflicts) < len(batch):
                declare_public(write, public_forums)
        return plan

    _refuse_shifted_copy(database, table)
    with importing(database) as report:
        report.take(table)
        for offset in range(0, len(rows), BATCH):
            progress("Importing posts", offset / len(rows))
            batch = rows.slice(offset, BATCH)
            try:
                # Looking up each id is a fifth of the work, and needless while all have been new.
                report.count(import_batch(batch, presume_new=report.accepted == offset))
            except IntegrityError:
                report.count(import_batch(batch, presume_new=False))
        progress("Importing posts", 1)
    return report


def preview_import(database: Database, table: Table, *, public: bool = False) -> Report:
    """What `import_posts` would report."""
    _refuse_shifted_copy(database, table)
    report = Report()
    report.take(table)
    with database.read() as connection:
        plan = plan_posts(connection, table.rows)
        report.count(plan)
        new = plan.forums.filter("is_new", pl.col("key").is_in(report.forum_keys))["id"]
        undeclared = {*undeclared_among(connection, report.forum_keys), *new}
    report.undeclared_forums = sorted(undeclared - named_forums(table.rows) if public else undeclared)
    report.require_usable()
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


def named_forums(rows: pl.DataFrame) -> set[str]:
    """Only these may be made public: a thread that was moved to a private forum must not open it."""
    first_named = rows.group_by("thread_id").agg(pl.col("forum").drop_nulls().first())["forum"]
    return set(first_named.fill_null(DEFAULT_FORUM).unique())
