"""A process's copy of the forum, which follows the change log.

`read_update` does the SQL and may run on any thread; `apply` is quick, and runs where sidebars are ranked.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from sqlalchemy import ColumnElement, Connection, select

from app import clock
from app.influence.history import Posts
from app.roles import Role
from app.sidebar.state import HORIZON, Forum, ForumState
from app.store.bulk import among, read_frame
from app.store.database import Database, last_change, touched_between
from app.store.forums import THREAD_FORUM
from app.store.history import IS_PERSON, read_posts
from app.store.keys import roles_by_digest
from app.store.models import active_version, read_model
from app.store.tables import forums, members, posts, threads

# Held beyond the horizon, so that deleting the newest post seldom forces a reload.
SPARE = 7 * clock.DAY
# A replica that has gathered this much more than it needs is rebuilt, to free the memory.
SURPLUS = 60 * clock.DAY


@dataclass(frozen=True)
class Update:
    change: int
    newest_post_at: int
    members: pl.DataFrame
    threads: pl.DataFrame
    posts: Posts
    access: tuple[list[Forum], dict[str, Role]] | None
    reload: bool


class LogGapError(Exception):
    """The log no longer holds the changes that a replica has missed."""


class Replica:
    def __init__(self, held_since: int) -> None:
        self.state = ForumState()
        self.roles: dict[str, Role] = {}
        """By the digest of each key."""
        self.change = 0
        self.needs_reload = False
        self._held_since = held_since
        self._newest_post_at = 0

    @classmethod
    def load(cls, database: Database) -> Self:
        with database.read() as connection:
            newest_post_at = _newest_post_at(connection)
            replica = cls(_horizon(newest_post_at) - SPARE)
            held = select(posts.c.thread).where(posts.c.created_at >= replica._held_since)
            update = Update(
                change=last_change(connection),
                newest_post_at=newest_post_at,
                members=_read_members(connection),
                threads=_read_threads(connection, threads.c.key.in_(held)),
                posts=read_posts(connection, posts.c.thread.in_(held)),
                access=_read_access(connection),
                reload=False,
            )
            replica.state.model = read_model(connection, active_version(connection))
        replica.apply(update)
        return replica

    def read_update(self, database: Database) -> Update | None:
        with database.read() as connection:
            change = last_change(connection)
            if change == self.change:
                return None
            touched = touched_between(connection, self.change, change)
            if touched is None:
                raise LogGapError
            new_or_changed = members.c.key >= self.state.next_member
            if touched.members:
                new_or_changed |= among(connection, members.c.key, touched.members)
            return Update(
                change=change,
                newest_post_at=_newest_post_at(connection),
                members=_read_members(connection, new_or_changed),
                threads=_read_threads(connection, among(connection, threads.c.key, touched.threads)),
                posts=read_posts(connection, among(connection, posts.c.thread, touched.threads)),
                access=_read_access(connection) if touched.access else None,
                reload=touched.reload,
            )

    def apply(self, update: Update) -> None:
        state = self.state
        if update.access is not None:
            state.set_forums(update.access[0])
            self.roles = update.access[1]
        state.set_members(update.members)
        state.set_threads(update.threads)
        deleted = update.threads.filter("deleted")["key"].to_numpy()
        standing = update.posts.take(~np.isin(update.posts.thread, deleted)) if len(deleted) else update.posts
        state.set_posts(update.threads["key"].to_numpy().astype(np.int32), standing)
        self.change, self._newest_post_at = update.change, update.newest_post_at
        spare = _horizon(update.newest_post_at) - self._held_since
        self.needs_reload |= update.reload or not 0 <= spare <= SURPLUS
        self.tick()

    def tick(self) -> None:
        """Forum time is that of the newest post, and never passes the real time."""
        self.state.now = min(self._newest_post_at, clock.now()) / clock.SECOND


def _horizon(newest_post_at: int) -> int:
    return min(newest_post_at, clock.now()) - int(HORIZON) * clock.SECOND


def _newest_post_at(connection: Connection) -> int:
    gone = select(threads.c.deleted).where(threads.c.key == posts.c.thread).scalar_subquery()
    newest = select(posts.c.created_at).where(~posts.c.deleted, ~gone).order_by(posts.c.created_at.desc()).limit(1)
    return connection.scalar(newest) or 0


def _read_members(connection: Connection, *conditions: ColumnElement[bool]) -> pl.DataFrame:
    query = select(*members.c["key", "id", "personalise"], IS_PERSON.label("is_person"))
    return read_frame(connection, query.where(*conditions))


def _read_threads(connection: Connection, condition: ColumnElement[bool]) -> pl.DataFrame:
    is_open = (threads.c.state == "open") & ~threads.c.deleted
    query = select(
        *threads.c["key", "id", "title", "url", "deleted"], THREAD_FORUM.label("forum"), is_open.label("is_open")
    )
    return read_frame(connection, query.where(condition))


def _read_access(connection: Connection) -> tuple[list[Forum], dict[str, Role]]:
    rows = connection.execute(select(forums))
    return [Forum(row.key, row.id, bool(row.public), frozenset(row.groups or ())) for row in rows], roles_by_digest(
        connection
    )
