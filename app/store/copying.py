"""Copy a whole site from one database to another, of either kind. A backup is such a copy in a SQLite file."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from sqlalchemy import JSON, Connection, LargeBinary, Table, func, select

from app.errors import UserError
from app.progress import Progress
from app.store.bulk import POLARS_TYPES, insert_frame
from app.store.database import Database, describe_url, parse_url
from app.store.tables import api_keys, changes, members, metadata, sessions, site, snapshots, threads, workers

BATCH = 100_000
TRANSIENT = (changes, sessions, snapshots, workers)


def back_up(url: str, path: Path, progress: Progress) -> tuple[str, int]:
    """One moment's state, in a file that appears only when it is whole. Returns the source and its count of posts."""
    address = parse_url(url)
    is_sqlite, source = address.drivername == "sqlite", describe_url(address)
    nothing = UserError(f"{source} has no posts, so no backup was made. Check the folder and THREADLIFT_DATABASE_URL.")
    if path.exists():
        raise UserError(f"{path} exists already. Choose another name, so that no backup is overwritten.")
    if is_sqlite and not Path(str(address.database)).exists():
        raise nothing
    with TemporaryDirectory(dir=path.parent, prefix=".backup-") as folder:
        partial = Path(folder, "partial.db")
        if is_sqlite:
            _snapshot(Path(str(address.database)), partial)
        else:
            with Database(url) as database, Database(f"sqlite:///{partial}") as target:
                _copy(database, target, progress)
        with closing(sqlite3.connect(partial)) as connection, connection:
            connection.execute("DELETE FROM sessions")
            (count,) = connection.execute("SELECT count(*) FROM posts").fetchone()
        if not count:
            raise nothing
        partial.rename(path)
    return source, count


def restore(database: Database, path: Path, progress: Progress) -> None:
    """Into an empty database, all or nothing."""
    path.stat()
    # From a copy, since opening a backup of an earlier release migrates it.
    with TemporaryDirectory(prefix="threadlift-restore-") as folder:
        try:
            _snapshot(path, Path(folder, "backup.db"))
        except sqlite3.DatabaseError as error:
            raise UserError(f"{path} is no whole backup from `threadlift backup` ({error}).") from error
        with Database(f"sqlite:///{Path(folder, 'backup.db')}") as source:
            _copy(source, database, progress)


def _snapshot(source: Path, target: Path) -> None:
    target.touch(mode=0o600)
    with closing(sqlite3.connect(f"{source.resolve().as_uri()}?mode=ro", uri=True)) as connection:
        connection.execute("SELECT last_change FROM site").fetchall()
        connection.execute("VACUUM INTO ?", [str(target)])


def _copy(source: Database, target: Database, progress: Progress) -> None:
    tables = [table for table in metadata.sorted_tables if table not in TRANSIENT]
    with source.read() as reading, target.write() as write:
        if any(_count(write.connection, table) for table in (members, threads, api_keys)):
            raise UserError("The database is not empty. Set THREADLIFT_DATABASE_URL to a new one, and restore there.")
        total, done = sum(_count(reading, table) for table in tables), 0
        for table in tables:
            write.connection.execute(table.delete())
            for rows in reading.execute(select(table), execution_options={"yield_per": BATCH}).partitions():
                if any(isinstance(column.type, JSON | LargeBinary) for column in table.c):
                    write.connection.execute(table.insert(), [row._asdict() for row in rows])
                else:
                    schema = {column.name: POLARS_TYPES[column.type.python_type] for column in table.c}
                    insert_frame(
                        write.connection, table, pl.DataFrame(list(zip(*rows, strict=True)), schema, orient="col")
                    )
                done += len(rows)
                progress("Copying", done / total)
        # The gap in the log makes any process that is already following load afresh.
        write.connection.execute(site.update().values(last_change=site.c.last_change + write.number + 1))


def _count(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()
