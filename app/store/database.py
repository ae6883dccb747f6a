"""Connections, transactions and the change log.

Every write first locks the one row of `site`. Writers therefore commit in the order of the log on
both databases, and what a writer has read stays true until it commits.
"""

import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from app.errors import UserError
from app.store.schema import migrate
from app.store.tables import changes, site

CHANGES_KEPT = 10_000
WAIT_SECONDS = {"sqlite": 300, "postgresql": 20}
"""How long a request waits for the database."""
# So that a writer which has stalled, or whose machine has gone, gives up the lock.
WRITER_LIMITS = {
    "idle_in_transaction_session_timeout": "60s",
    "tcp_keepalives_idle": "30",
    "tcp_keepalives_interval": "3",
}


class UnavailableError(Exception):
    """The database hangs, or this process has lost track of it."""


UNAVAILABLE = (OperationalError, PoolTimeoutError, UnavailableError)
"""The errors of a database that is down, full or overloaded."""


@dataclass
class Touched:
    """What a write changed. Followers read those rows again, so following twice is harmless."""

    threads: set[int] = field(default_factory=set)
    for_backlog: set[int] = field(default_factory=set)
    """Threads that a follower may take its time over, if they are many, since nothing in them has to be taken down."""
    members: set[int] = field(default_factory=set)
    marks: set[int] = field(default_factory=set)
    """By member."""
    access: bool = False
    """Forums, keys, enrolments, experiments or the default algorithm."""
    edges: bool = False
    """Of the kept models, by an erasure."""


@dataclass(frozen=True)
class Write:
    connection: Connection
    touched: Touched
    number: int
    """Its place in the log."""


class Position(NamedTuple):
    """An entry of the log."""

    change: int = 0
    token: int | None = None


class LogGapError(UnavailableError):
    """The log no longer holds the changes that a follower has missed, or has been rewound."""


class Database:
    def __init__(self, url: str) -> None:
        self.engine = _create_engine(parse_url(url))
        # Threads queue here, which is fairer and quicker than SQLite's sleeping retries.
        self._write_lock = threading.Lock()
        # A process holds this while it waits for SQLite's lock, so that an import can't take every turn.
        is_sqlite = self.engine.name == "sqlite"
        self._turnstile = FileLock(f"{self.engine.url.database}-turn") if is_sqlite else nullcontext()
        limits = [] if is_sqlite else [func.set_config(*limit, True) for limit in WRITER_LIMITS.items()]
        self._locking = site.update().values(last_change=site.c.last_change + 1).returning(site.c.last_change, *limits)
        try:
            migrate(self.engine)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.engine.dispose()

    def scrub(self) -> None:
        """Empty SQLite's journal, which still holds the pages that an erasure overwrote."""
        if self.engine.name == "sqlite":
            with closing(self.engine.raw_connection()) as connection:
                cursor = connection.cursor()
                # Writers wait while this does, so it doesn't outwait a long reader.
                cursor.execute("PRAGMA busy_timeout = 2000")
                cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                cursor.execute(f"PRAGMA busy_timeout = {1000 * WAIT_SECONDS['sqlite']}")

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view of the database."""
        with self.engine.connect() as connection:
            if self.engine.name == "postgresql":
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Write]:
        with self._write_lock, self.engine.begin() as connection:
            with self._turnstile:
                number = connection.execute(self._locking).scalar_one()
            touched = Touched()
            yield Write(connection, touched, number)
            entry = {name: list(value) if isinstance(value, set) else value for name, value in vars(touched).items()}
            connection.execute(changes.insert(), {"number": number, "token": secrets.randbits(63), "touched": entry})
            if touched.threads or touched.members or touched.for_backlog:
                connection.execute(site.update().values(revision=number))
            if number % 100 == 0:
                connection.execute(changes.delete().where(changes.c.number <= number - CHANGES_KEPT))


def touched_between(connection: Connection, after: Position, up_to: Position) -> Touched:
    """All that those changes touched."""
    rows = connection.execute(select(changes).where(changes.c.number >= after.change)).all()
    entries = [row.touched for row in rows if row.number > after.change]
    token = next((row.token for row in rows if row.number == after.change), None)
    if token != after.token or len(entries) != up_to.change - after.change:
        raise LogGapError("This process has lost its place in the change log.")
    return Touched(
        threads={key for entry in entries for key in entry["threads"]},
        for_backlog={key for entry in entries for key in entry["for_backlog"]},
        members={key for entry in entries for key in entry["members"]},
        marks={key for entry in entries for key in entry["marks"]},
        access=any(entry["access"] for entry in entries),
        edges=any(entry["edges"] for entry in entries),
    )


def parse_url(text: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite", database=str(Path(url.database or "").resolve()))
    raise UserError(
        "THREADLIFT_DATABASE_URL must look like sqlite:///threadlift.db or postgresql://user:password@host/name."
    )


def describe_url(url: URL) -> str:
    """With no password."""
    return url.set(query={}).render_as_string()


def _create_engine(url: URL) -> Engine:
    if url.get_backend_name() == "postgresql":
        # A prepared statement's general plan is slow for long lists of ids.
        options = {"prepare_threshold": None, "connect_timeout": 5, "client_encoding": "utf8"}
        # Or a connection to a server that has gone would hang for hours.
        options |= {"keepalives_idle": 10, "keepalives_interval": 2, "tcp_user_timeout": 30_000}
        return create_engine(url, connect_args=options, pool_pre_ping=True, hide_parameters=True)

    path = Path(url.database or "")
    if not path.exists():
        path.touch(mode=0o600)
    engine = create_engine(
        url, connect_args={"timeout": WAIT_SECONDS["sqlite"]}, hide_parameters=True, pool_use_lifo=True
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, record: object) -> None:
        connection.isolation_level = None
        # secure_delete, so that an erased member's id doesn't linger in the file's free space.
        for pragma in ("journal_mode = WAL", "cache_size = -16384", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql(connection.get_execution_options().get("sqlite_begin", "BEGIN"))

    return engine
