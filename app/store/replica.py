"""A process's copy of the forum, which follows the change log.

`read_update` does the SQL and may run on any thread; `apply` is quick, and runs where sidebars are ranked. What is
too much for one update, such as an import, joins a backlog.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from sqlalchemy import Connection, func, select

from app import clock
from app.arrays import NO_KEYS, Keys
from app.experiments.split import Split
from app.influence.history import Posts
from app.roles import Role
from app.sidebar.algorithms import DEFAULT_ALGORITHM
from app.sidebar.ledger import held_since, whole_threads
from app.sidebar.shown import Shown, extend_log
from app.sidebar.state import Forum, ForumState
from app.store.bulk import among
from app.store.database import Database, Position, touched_between
from app.store.engagement import read_marks, read_shown
from app.store.experiments import read_running
from app.store.history import (
    newest_post_at,
    read_active_posts,
    read_members,
    read_posts,
    read_threads,
    threads_posted_in,
)
from app.store.keys import roles_by_digest
from app.store.models import load_model
from app.store.site import read_default_algorithm
from app.store.tables import changes, forums, marks, members, posts, site
from app.store.usage import NO_EXPERIMENT

ROWS_AT_A_TIME = 50_000
BACKLOG_STEP = 1000
LATEST = select(site.c.last_change, changes.c.token, site.c.last_impression, site.c.active_model).outerjoin_from(
    site, changes, changes.c.number == site.c.last_change
)


class Access(NamedTuple):
    forums: list[Forum]
    roles: dict[str, Role]
    algorithm: str
    experiment: Split | None


@dataclass
class Update:
    """Each part is None where nothing changed."""

    position: Position
    model_version: int | None
    backlog: Keys
    since: float
    erased_edges: bool = False
    access: Access | None = None
    members: pl.DataFrame | None = None
    threads: tuple[pl.DataFrame, Posts] | None = None
    marks: tuple[set[int], pl.DataFrame] | None = None
    shown: Shown | None = None


class Replica:
    def __init__(self) -> None:
        self.state = ForumState()
        self.roles: dict[str, Role] = {}
        """By the digest of each key."""
        self.algorithm = DEFAULT_ALGORITHM
        self.experiment: Split | None = None
        self.position = Position()
        self.access_change = self.activity_change = 0
        """The last changes to the `Access`, and to anything that members do."""
        self.active_model: int | None = None
        """The version that `state` should have."""
        self.edges_change = self.model_read_at_change = 0
        self._backlog = NO_KEYS
        """Threads that are still to be read again."""
        self._since = held_since(0)
        """It holds the threads with a post since then, once the backlog is read."""

    @property
    def has_backlog(self) -> bool:
        """Also if forum time has moved back, so that older threads are to be held. Reading the backlog adds those."""
        return len(self._backlog) > 0 or held_since(self.state.now) < self._since

    @property
    def needs_model(self) -> bool:
        return self.active_model != self.state.model.version or self.edges_change > self.model_read_at_change

    @classmethod
    def load(cls, database: Database) -> Self:
        replica = cls()
        state = replica.state
        with database.read() as connection, ThreadPoolExecutor(1) as pool:
            change, token, last_impression, version = connection.execute(LATEST).one()
            model, since = pool.submit(load_model, database, version), _read_held_since(connection)
            # The second thread takes in each part while the next is read. The highest keys come first, to size arrays.
            applying = [
                pool.submit(
                    state.set_members, read_members(connection, members.c.key.between(low, low + ROWS_AT_A_TIME))
                )
                for low in reversed(range(0, connection.scalar(select(func.max(members.c.key))) or 0, ROWS_AT_A_TIME))
            ]
            found, deleted = read_active_posts(connection, _micros(since)), []
            keys = np.flatnonzero(np.bincount(found.thread))
            for start in reversed(range(0, len(keys), ROWS_AT_A_TIME)):
                rows = read_threads(connection, keys[start : start + ROWS_AT_A_TIME].tolist())
                applying.append(pool.submit(state.set_threads, rows))
                deleted += rows.filter("deleted")["key"].to_list()
            update = Update(Position(change, token), version, NO_KEYS, since, access=_read_access(connection))
            update.marks, update.shown = (set(), read_marks(connection)), read_shown(connection, 0, last_impression)
        for part in applying:
            part.result()
        found = found.take(~np.isin(found.thread, deleted)) if deleted else found
        state.ledger.reserve(found)
        state.ledger.append(found)
        state.model = model.result()
        replica.apply(update)
        return replica

    def read_update(self, database: Database, *, with_backlog: bool = False) -> Update | None:
        with database.read() as connection:
            change, token, last_impression, version = connection.execute(LATEST).one()
            position = Position(change, token)
            if position == self.position and not with_backlog:
                return None
            touched = touched_between(connection, self.position, position)
            backlog, since = self._backlog, self._since
            if len(touched.for_backlog) <= BACKLOG_STEP:
                touched.threads |= touched.for_backlog
            else:
                backlog = np.union1d(backlog, np.fromiter(touched.for_backlog, np.int32))
            if with_backlog:
                if (since := min(since, _read_held_since(connection))) < self._since:
                    backlog = np.union1d(backlog, threads_posted_in(connection, _micros(since), _micros(self._since)))
                # The highest keys are mostly the newest threads, which sidebars need first.
                touched.threads.update(backlog[-BACKLOG_STEP:].tolist())
                backlog = backlog[:-BACKLOG_STEP]
            update = Update(position, version, backlog, since, touched.edges)
            if touched.access:
                update.access = _read_access(connection)
            new_or_changed = members.c.key >= self.state.next_member
            if touched.members:
                new_or_changed |= among(connection, members.c.key, touched.members)
            if connection.scalar(select(members.c.key).where(new_or_changed).limit(1)):
                update.members = read_members(connection, new_or_changed)
            if touched.threads:
                update.threads = self._read_threads(connection, sorted(touched.threads), update.since)
            if touched.marks:
                update.marks = (touched.marks, read_marks(connection, among(connection, marks.c.member, touched.marks)))
            if last_impression > self.state.shown.newest:
                update.shown = read_shown(connection, self.state.shown.newest, last_impression)
            return update

    def apply(self, update: Update) -> None:
        state, change = self.state, update.position.change
        if update.access is not None:
            state.set_forums(update.access.forums)
            _, self.roles, self.algorithm, self.experiment = update.access
            self.access_change = change
        if update.threads is not None or update.marks is not None:
            self.activity_change = change
        if update.erased_edges:
            self.edges_change = change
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
        self.position, self.active_model = update.position, update.model_version
        self._backlog, self._since = update.backlog, update.since
        self.tick()

    def assign(self, user: str, named: str | None) -> tuple[str, int]:
        """A request's algorithm, and the experiment that it counts in."""
        if named or not self.experiment or self.state.members.key_of(user) in self.state.opted_out:
            return named or self.algorithm, NO_EXPERIMENT
        return self.experiment.arm_of(user), self.experiment.key

    def tick(self) -> None:
        """Forum time is that of the newest post, and never passes the real time. As it moves on, old threads go."""
        self.state.real_now = clock.now() / clock.SECOND
        self.state.now = min(self.state.ledger.newest_post_at, self.state.real_now)
        if (since := held_since(self.state.now)) > self._since:
            self._since = since
            self.state.ledger.drop_threads_before(since)

    def _read_threads(self, connection: Connection, keys: list[int], since: float) -> tuple[pl.DataFrame, Posts]:
        """Their rows and posts. A thread that is too old or deleted has no posts, and no row unless it is held now."""
        rows, found = read_threads(connection, keys), read_posts(connection, among(connection, posts.c.thread, keys))
        listed, known = rows["key"].to_numpy(), self.state.ledger.activity.threads
        found = whole_threads(found.take(~np.isin(found.thread, listed[rows["deleted"].to_numpy()])), since)
        wanted = np.isin(listed, found.thread) | (known["posts"].take(listed, mode="clip") > 0)
        return rows if wanted.all() else rows.filter(wanted), found


def _read_held_since(connection: Connection) -> float:
    """By the forum time that `tick` gives once the backlog is read."""
    return held_since(min(newest_post_at(connection), clock.now()) / clock.SECOND)


def _micros(seconds: float) -> int:
    return max(int(seconds), 0) * clock.SECOND


def _read_access(connection: Connection) -> Access:
    rows = connection.execute(select(forums))
    return Access(
        [Forum(row.key, row.id, bool(row.public), frozenset(row.groups or ())) for row in rows],
        roles_by_digest(connection),
        read_default_algorithm(connection),
        read_running(connection),
    )
