"""Read posts as arrays."""

from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np
import polars as pl
from sqlalchemy import ColumnElement, Connection, select

from app.arrays import Keys
from app.clock import DAY, SECOND
from app.errors import UserError
from app.influence.history import History, Posts, mark_firsts
from app.sidebar.state import id_order
from app.store.bulk import among, read_frame
from app.store.forums import IS_OPEN, THREAD_FORUM
from app.store.tables import DEFAULT_FORUM_KEY, forums, members, posts, threads

IS_PERSON = members.c.id.is_not(None) & ~members.c.bot & members.c.personalise
SLICE = 14 * DAY
"""Of posts that are read at a time, so that their text never takes much memory."""


def read_posts(connection: Connection, *conditions: ColumnElement[bool]) -> Posts:
    """The posts that are not deleted. The conditions must take each thread from its first post on."""
    return _in_order(connection, _read_rows(connection, *conditions), conditions)


def read_active_posts(connection: Connection, since: int) -> Posts:
    """All those of the threads that have one since then."""
    at = posts.c.created_at
    edges = [since, *range(since + SLICE, newest_post_at(connection), SLICE), 2**62]
    rows = pl.concat(_read_rows(connection, at >= start, at < end) for start, end in pairwise(edges))
    earlier = _read_rows(
        connection, among(connection, posts.c.thread, rows["thread"].unique().sort().to_list()), at < since
    )
    return _in_order(connection, pl.concat([earlier, rows]), ())


def threads_posted_in(connection: Connection, since: int, until: int) -> Keys:
    found = select(posts.c.thread).where(posts.c.created_at.between(since, until)).distinct().subquery()
    return read_frame(connection, select(found))["thread"].to_numpy().astype(np.int32)


def _read_rows(connection: Connection, *conditions: ColumnElement[bool]) -> pl.DataFrame:
    query = select(*posts.c["thread", "member", "created_at"]).where(~posts.c.deleted, *conditions)
    return read_frame(connection, query).cast({"thread": pl.Int32, "member": pl.Int32}).sort("created_at", "thread")


def _in_order(connection: Connection, frame: pl.DataFrame, conditions: Sequence[ColumnElement[bool]]) -> Posts:
    # Ids are dear to read, and only matter between a thread's posts of the same instant.
    at, thread = pl.col("created_at"), pl.col("thread")
    tied_times = frame.filter(at == at.shift(), thread == thread.shift())["created_at"].unique()
    if len(tied_times):
        query = select(*posts.c["thread", "member", "created_at", "id"]).where(~posts.c.deleted, *conditions)
        tied = read_frame(connection, query.where(among(connection, posts.c.created_at, tied_times.to_list())))
        tied = tied.cast(frame.schema).filter(thread.is_in(frame["thread"].unique().implode()))
        tied = tied.sort(at, thread, id_order(pl.col("id")), "id").drop("id")
        frame = frame.filter(~at.is_in(tied_times.implode())).merge_sorted(tied, "created_at")

    keys, authors, micros = (column.to_numpy(writable=True) for column in frame)
    # Polars' division rounds differently in a frame of one row, and processes must agree.
    return Posts(keys, authors, micros / SECOND, mark_firsts(keys, authors))


def read_history(connection: Connection, *, forum: str | None = None, until: int | None = None) -> History:
    """All posts before `until`, but for those in deleted threads."""
    thread_rows = read_frame(connection, select(threads.c.key, THREAD_FORUM.label("forum")).where(~threads.c.deleted))
    found = read_posts(connection, *([posts.c.created_at < until] if until is not None else []))
    keys = thread_rows["key"].to_numpy()
    thread_forum = np.zeros(max(keys.max(initial=0), found.thread.max(initial=0)) + 1, np.int32)
    thread_forum[keys] = thread_rows["forum"].to_numpy()
    wanted = thread_forum >= DEFAULT_FORUM_KEY if forum is None else thread_forum == forum_key(connection, forum)

    people = read_frame(connection, select(members.c.key).where(IS_PERSON))["key"].to_numpy()
    is_person = np.zeros(max(people.max(initial=0), found.member.max(initial=0)) + 1, np.bool_)
    is_person[people] = True
    return History(found.take(wanted[found.thread]), thread_forum, is_person)


def read_titles(connection: Connection) -> pl.DataFrame:
    return read_frame(connection, select(*threads.c["key", "title"]).where(~threads.c.deleted))


def read_members(connection: Connection, *conditions: ColumnElement[bool]) -> pl.DataFrame:
    query = select(*members.c["key", "id", "personalise"], IS_PERSON.label("is_person"))
    return read_frame(connection, query.where(*conditions))


def read_threads(connection: Connection, keys: Collection[int] | None = None) -> pl.DataFrame:
    """Those, or else all that are not deleted."""
    condition = ~threads.c.deleted if keys is None else among(connection, threads.c.key, keys)
    query = select(
        *threads.c["key", "id", "title", "url", "deleted"], THREAD_FORUM.label("forum"), IS_OPEN.label("is_open")
    )
    return read_frame(connection, query.where(condition))


def newest_post_at(connection: Connection) -> int:
    gone = select(threads.c.deleted).where(threads.c.key == posts.c.thread).scalar_subquery()
    newest = select(posts.c.created_at).where(~posts.c.deleted, ~gone).order_by(posts.c.created_at.desc()).limit(1)
    return connection.scalar(newest) or 0


def forum_key(connection: Connection, id_: str) -> int:
    key: int | None = connection.scalar(select(forums.c.key).where(forums.c.id == id_))
    if key is None:
        raise UserError(f"There is no forum {id_!r}. `threadlift forums list` shows them.")
    return key
