"""A process's copy of the forum, which follows the change log.

`read_update` does the SQL and may run on any thread; `apply` is quick, and runs where sidebars are ranked.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from sqlalchemy import ColumnElement, Connection, select

from app import clock
from app.experiments.split import Split
from app.influence.history import Posts
from app.roles import Role
from app.sidebar.algorithms import DEFAULT_ALGORITHM
from app.sidebar.ledger import held_since, whole_threads
from app.sidebar.model import Model
from app.sidebar.shown import Shown, extend_log
from app.sidebar.state import Forum, ForumState
from app.store.bulk import among
from app.store.database import Database, touched_between
from app.store.engagement import read_marks, read_shown
from app.store.experiments import read_running
from app.store.history import newest_post_at, read_active_posts, read_members, read_posts, read_threads
from app.store.keys import roles_by_digest
from app.store.models import read_model
from app.store.site import read_default_algorithm
from app.store.tables import forums, marks, members, posts, site, threads
from app.store.usage import NO_EXPERIMENT

THREADS_AT_A_TIME = 50_000
POSITION = select(site.c.last_change, site.c.last_impression, site.c.active_model)


class Access(NamedTuple):
    forums: list[Forum]
    roles: dict[str, Role]
    algorithm: str
    experiment: Split | None


@dataclass
class Update:
    """Each part is None where nothing changed."""

    change: int
    model_version: int | None
    reload: bool = False
    access: Access | None = None
    members: pl.DataFrame | None = None
    threads: tuple[pl.DataFrame, Posts] | None = None
    marks: tuple[set[int], pl.DataFrame] | None = None
    shown: Shown | None = None


class LogGapError(Exception):
    """The log no longer holds the changes that a replica has missed."""


class Replica:
    def __init__(self, held_since: float) -> None:
        self.state = ForumState()
        self.roles: dict[str, Role] = {}
        """By the digest of each key."""
        self.algorithm = DEFAULT_ALGORITHM
        self.experiment: Split | None = None
        self.change = 0
        self.access_change = self.activity_change = 0
        """The last changes to the `Access`, and to anything that members do."""
        self.active_model: int | None = None
        """The version that `state` should have."""
        self._told_to_reload = False
        self._held_since = held_since

    @property
    def needs_reload(self) -> bool:
        return self._told_to_reload or held_since(self.state.now) != self._held_since

    @classmethod
    def load(cls, database: Database) -> Self:
        with database.read() as connection, ThreadPoolExecutor(1) as pool:
            change, last_impression, version = connection.execute(POSITION).one()
            model = pool.submit(cls.read_active_model, database, version)
            replica = cls(held_since(min(newest_post_at(connection), clock.now()) / clock.SECOND))
            since, state = max(int(replica._held_since), 0) * clock.SECOND, replica.state
            # The second thread takes in each part while the next is read.
            applying = [pool.submit(state.set_members, read_members(connection))]
            found, deleted = read_active_posts(connection, since), []
            keys = np.unique(found.thread)
            for start in range(0, len(keys), THREADS_AT_A_TIME):
                rows = read_threads(
                    connection, among(connection, threads.c.key, keys[start : start + THREADS_AT_A_TIME].tolist())
                )
                applying.append(pool.submit(state.set_threads, rows))
                deleted += rows.filter("deleted")["key"].to_list()
            marked = (set[int](), read_marks(connection, marks.c.until >= since))
            shown = read_shown(connection, 0, last_impression)
            update = Update(change, version, access=_read_access(connection), marks=marked, shown=shown)
        for part in applying:
            part.result()
        found = found.take(~np.isin(found.thread, deleted)) if deleted else found
        state.ledger.reserve(found)
        state.ledger.append(found)
        state.model = model.result()
        replica.apply(update)
        return replica

    def read_update(self, database: Database) -> Update | None:
        with database.read() as connection:
            change, last_impression, version = connection.execute(POSITION).one()
            if change == self.change:
                return None
            touched = touched_between(connection, self.change, change)
            if touched is None:
                raise LogGapError
            update = Update(change, version, touched.reload, _read_access(connection) if touched.access else None)
            new_or_changed = members.c.key >= self.state.next_member
            if touched.members:
                new_or_changed |= among(connection, members.c.key, touched.members)
            if connection.scalar(select(members.c.key).where(new_or_changed).limit(1)):
                update.members = read_members(connection, new_or_changed)
            if touched.threads:
                conditions = (among(connection, key, touched.threads) for key in (threads.c.key, posts.c.thread))
                update.threads = self._read_threads(connection, *conditions)
            if touched.marks:
                update.marks = (touched.marks, read_marks(connection, among(connection, marks.c.member, touched.marks)))
            if last_impression > self.state.shown.newest:
                update.shown = read_shown(connection, self.state.shown.newest, last_impression)
            return update

    @staticmethod
    def read_active_model(database: Database, version: int | None) -> Model:
        with database.read() as connection:
            return read_model(connection, version)

    def apply(self, update: Update) -> None:
        state = self.state
        if update.access is not None:
            state.set_forums(update.access.forums)
            _, self.roles, self.algorithm, self.experiment = update.access
            self.access_change = update.change
        if update.threads is not None or update.marks is not None:
            self.activity_change = update.change
        if update.members is not None:
            state.set_members(update.members)
        if update.threads is not None:
            rows, their_posts = update.threads
            state.set_threads(rows)
            state.ledger.set_posts(rows["key"].to_numpy().astype(np.int32), their_posts)
        if update.marks is not None:
            state.set_marks(*update.marks)
        if update.shown is not None:
            state.shown = extend_log(state.shown, update.shown)
        self.change, self.active_model = update.change, update.model_version
        self._told_to_reload |= update.reload
        self.tick()

    def assign(self, user: str, named: str | None) -> tuple[str, int]:
        """A request's algorithm, and the experiment that it counts in."""
        if named or not self.experiment or self.state.member_keys.get(user) in self.state.opted_out:
            return named or self.algorithm, NO_EXPERIMENT
        return self.experiment.arm_of(user), self.experiment.key

    def tick(self) -> None:
        """Forum time is that of the newest post, and never passes the real time."""
        self.state.real_now = clock.now() / clock.SECOND
        self.state.now = min(self.state.ledger.newest_post_at, self.state.real_now)

    def _read_threads(
        self, connection: Connection, of_threads: ColumnElement[bool], of_posts: ColumnElement[bool]
    ) -> tuple[pl.DataFrame, Posts]:
        rows, found = read_threads(connection, of_threads), read_posts(connection, of_posts)
        deleted = rows["key"].to_numpy()[rows["deleted"].to_numpy()]
        return rows, whole_threads(found.take(~np.isin(found.thread, deleted)), self._held_since)


def _read_access(connection: Connection) -> Access:
    rows = connection.execute(select(forums))
    return Access(
        [Forum(row.key, row.id, bool(row.public), frozenset(row.groups or ())) for row in rows],
        roles_by_digest(connection),
        read_default_algorithm(connection),
        read_running(connection),
    )
