"""What members were shown, and what they read, clicked and dismissed."""

import numpy as np
import polars as pl
from sqlalchemy import ColumnElement, Connection, func, select, tuple_

from app import clock
from app.ids import GUEST
from app.sidebar.ledger import HORIZON
from app.sidebar.shown import SIDEBARS_KEPT, THREADS_KEPT, Shown
from app.store.bulk import among, insert_frame, read_frame
from app.store.database import Database, Write
from app.store.experiments import add_subjects, read_running
from app.store.identities import ensure, insert_new, look_up
from app.store.tables import events, impressions, marks, members, posts, site, threads
from app.store.usage import NO_EXPERIMENT, count_usage

FOREVER = 2**62
PRUNE_BATCH = 50_000

IMPRESSION_SCHEMA = pl.Schema(
    {
        "at": pl.Int64,
        "user_id": pl.String,
        "request_id": pl.String,
        "algorithm": pl.String,
        "is_fallback": pl.Boolean,
        "model": pl.Int64,
        "threads": pl.String,
        "experiment": pl.Int64,
    }
)
EVENT_SCHEMA = pl.Schema(dict.fromkeys(["user_id", "thread_id", "type", "request_id"], pl.String))


def add_impressions(write: Write, rows: pl.DataFrame) -> None:
    rows = _with_members(write, rows).filter("personalise").drop("personalise")
    counting = site.update().values(last_impression=site.c.last_impression + len(rows))
    last = write.connection.execute(counting.returning(site.c.last_impression)).scalar_one()
    numbered = rows.drop("experiment", "user_id").with_columns(number=np.arange(last - len(rows), last) + 1)
    insert_frame(write.connection, impressions, numbered)
    count_usage(write, rows.rename({"algorithm": "arm"}), sidebars=pl.len(), fallbacks=pl.col("is_fallback").sum())
    add_subjects(write, rows.filter(pl.col("experiment") != NO_EXPERIMENT))


def add_events(write: Write, rows: pl.DataFrame) -> None:
    """Of a member who opted out, only dismissals are kept, and those are not logged."""
    connection, now = write.connection, clock.now()
    rows = _with_members(write, rows).filter(pl.col("personalise") | (pl.col("type") == "dismiss"))
    keys = ensure(write, threads, rows["thread_id"])
    rows = rows.with_columns(thread=pl.col("thread_id").replace_strict(keys, return_dtype=pl.Int64), at=pl.lit(now))
    insert_frame(connection, events, rows.filter("personalise").select(events.c.keys()))
    if len(clicks := rows.filter("personalise", type="click")):
        running = read_running(connection)
        arms = pl.Series([running.arm_of(user) if running else "" for user in clicks["user_id"]])
        experiment = running.key if running else NO_EXPERIMENT
        count_usage(write, clicks.with_columns(arm=arms, experiment=experiment), clicks=pl.len())

    # Against the thread's own last post and not the clock, which an old export doesn't follow.
    last_posts = select(posts.c.thread, func.max(posts.c.created_at)).group_by(posts.c.thread)
    last_post_at = dict(connection.execute(last_posts.where(among(connection, posts.c.thread, keys.values()))).all())
    wanted: dict[tuple[int, int], int] = {}
    for member, thread, kind in rows.select("member", "thread", "type").iter_rows():
        until = FOREVER if kind == "dismiss" else last_post_at.get(thread, now)
        wanted[member, thread] = max(until, wanted.get((member, thread), 0))
    replaced = marks.delete().where(tuple_(marks.c.member, marks.c.thread).in_(wanted)).returning(marks)
    for member, thread, until in connection.execute(replaced):
        wanted[member, thread] = max(until, wanted[member, thread])
    new_marks = [(*pair, until) for pair, until in wanted.items()]
    insert_frame(connection, marks, pl.DataFrame(new_marks, marks.c.keys(), orient="row"))
    write.touched.marks.update(rows["member"])


def read_clicks(connection: Connection, since: int) -> pl.DataFrame:
    """Each member's first click on each thread: `member`, `thread` and `at`."""
    query = select(*events.c["member", "thread", "at"]).where(events.c.at >= since, events.c.type == "click")
    return read_frame(connection, query).group_by("member", "thread").agg(pl.min("at"))


def read_marks(connection: Connection, *conditions: ColumnElement[bool]) -> pl.DataFrame:
    rows = read_frame(connection, select(marks).where(*conditions))
    return rows.with_columns(until=rows["until"].to_numpy() / clock.SECOND)  # As posts' times are, to the last bit.


def read_shown(connection: Connection, after: int, up_to: int) -> Shown | None:
    """The impressions with those numbers, or None if there are none."""
    query = select(*impressions.c["number", "member", "threads"])
    rows = read_frame(connection, query.where(impressions.c.number > max(after, up_to - SIDEBARS_KEPT))).sort("number")
    if rows.is_empty():
        return None
    lists = rows["threads"].str.json_decode(pl.List(pl.Int32)).list.head(THREADS_KEPT)
    padded = np.zeros((len(rows), THREADS_KEPT), np.int32)
    padded[np.arange(THREADS_KEPT) < lists.list.len().to_numpy()[:, None]] = lists.explode(empty_as_null=False)
    return Shown(rows["number"].to_numpy(writable=True), rows["member"].to_numpy(writable=True), padded)


def prune_engagement(database: Database, retention_days: float) -> None:
    """Delete old impressions and events, and the reads of threads too old to be offered."""
    cutoff = clock.now() - int(retention_days * clock.DAY)
    for table in (impressions, events):
        while True:
            with database.read() as connection:
                oldest = (
                    select(table.c.at).where(table.c.at < cutoff).order_by(table.c.at).limit(PRUNE_BATCH).subquery()
                )
                edge = connection.scalar(select(func.max(oldest.c.at)))
            if edge is None:
                break
            with database.write() as write:
                write.connection.execute(table.delete().where(table.c.at <= edge))
    with database.write() as write:
        newest = select(func.max(posts.c.created_at)).where(~posts.c.deleted).scalar_subquery()
        write.connection.execute(marks.delete().where(marks.c.until < newest - 2 * int(HORIZON) * clock.SECOND))


def _with_members(write: Write, rows: pl.DataFrame) -> pl.DataFrame:
    """With `member` and `personalise`. Rows of erased members are left out."""
    found = look_up(write.connection, members, rows["user_id"], "personalise")
    insert_new(write, members, found)
    known = found.filter(pl.col("key") != GUEST).select("personalise", user_id="id", member="key")
    return rows.join(known, on="user_id", maintain_order="left")
