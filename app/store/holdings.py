"""What the store holds by the site's own ids, for a connector to compare with its source."""

from collections.abc import Collection

import polars as pl
from sqlalchemy import ColumnElement, Connection, and_, asc, desc, false, func, or_, select

from app.store.bulk import among, read_frame
from app.store.forums import THREAD_FORUM
from app.store.tables import forums, members, posts, threads

NUMBER = r"^[1-9][0-9]{0,17}$"
"""The ids that forum software gives. Others came by another way, and no connector judges them."""


def held_posts(connection: Connection, condition: ColumnElement[bool], *columns: str) -> pl.DataFrame:
    """`id`, `thread_id`, `user_id` and those columns of posts that are not deleted."""
    query = (
        select(*posts.c["id", *columns], threads.c.id.label("thread_id"), members.c.id.label("user_id"))
        .join_from(posts, threads, threads.c.key == posts.c.thread)
        .outerjoin(members, members.c.key == posts.c.member)
    )
    return read_frame(connection, query.where(condition, ~posts.c.deleted))


def held_post_ids(connection: Connection) -> pl.Series:
    """Those with a NUMBER that are not deleted, in threads with a NUMBER."""
    numbered = held_threads(connection, ~false()).filter(pl.col("id").str.contains(NUMBER))["key"].sort()
    parts = (
        read_frame(connection, select(posts.c.id).where(among(connection, posts.c.thread, keys), ~posts.c.deleted))
        for keys in (numbered.slice(offset, 50_000).to_list() for offset in range(0, len(numbered) + 1, 50_000))
    )
    return pl.concat(parts).filter(pl.col("id").str.contains(NUMBER))["id"]


def held_poster_ids(connection: Connection) -> pl.Series:
    query = select(members.c.id).where(members.c.key.in_(select(posts.c.member)))
    return read_frame(connection, query).filter(pl.col("id").str.contains(NUMBER))["id"]


def sample_posts(connection: Connection, count: int) -> pl.DataFrame:
    """`post_id`, `thread_id` and `created_at` of that many of the oldest posts, and of the newest."""
    query = select(posts.c.id, threads.c.id, posts.c.created_at).join(threads, threads.c.key == posts.c.thread)
    query = query.where(~posts.c.deleted, ~threads.c.deleted).limit(count)
    rows = {
        tuple(row) for order in (asc, desc) for row in connection.execute(query.order_by(order(posts.c.created_at)))
    }
    schema = pl.Schema({"post_id": pl.String, "thread_id": pl.String, "created_at": pl.Int64})
    return pl.DataFrame(sorted(rows), schema, orient="row")


def held_threads(connection: Connection, condition: ColumnElement[bool]) -> pl.DataFrame:
    query = select(*threads.c["key", "id", "source_state", "title"], forums.c.id.label("forum"), forums.c.public)
    told_forum = forums.c.key == func.coalesce(threads.c.source_forum, THREAD_FORUM)
    named = threads.c.forum_named.label("has_forum")
    return read_frame(connection, query.add_columns(named).join_from(threads, forums, told_forum).where(condition))


def numbered_between(low: int, high: int) -> ColumnElement[bool]:
    """Posts whose id is such a number. Ids are text, so each length has its own range."""
    ranges = (
        and_(
            posts.c.id >= str(max(low, 10 ** (digits - 1))),
            posts.c.id <= str(min(high, 10**digits - 1)),
            func.length(posts.c.id) == digits,
        )
        for digits in range(len(str(low)), len(str(high)) + 1)
    )
    return or_(false(), *ranges) if low <= high else false()


def newest_posts(count: int) -> ColumnElement[bool]:
    newest = posts.alias()
    return posts.c.id.in_(
        select(newest.c.id).where(~newest.c.deleted).order_by(newest.c.created_at.desc()).limit(count)
    )


def active_since(moment: int) -> ColumnElement[bool]:
    return threads.c.key.in_(select(posts.c.thread).where(posts.c.created_at >= moment))


def threads_named(connection: Connection, ids: Collection[str]) -> ColumnElement[bool]:
    return among(connection, threads.c.id, ids)
