"""Read a forum's database: read-only, from one snapshot, and a batch at a time."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl
from sqlalchemy import URL, Connection, NullPool, Select, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, ResourceClosedError

from app.errors import UserError
from app.ingest.columns import Layout
from app.ingest.records import text_column, typed_column
from app.ingest.table import Table

BATCH = 100_000
DRIVERS = {
    **dict.fromkeys(["postgres", "postgresql"], "postgresql+psycopg"),
    **dict.fromkeys(["mysql", "mariadb"], "mysql+pymysql"),
    "sqlite": "sqlite",
}
OPENINGS = {
    "postgresql": ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", "SET LOCAL timezone = 'UTC'"],
    "mysql": [
        # The server must wait while we store a batch.
        "SET time_zone = '+00:00', net_write_timeout = 3600",
        "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
        "START TRANSACTION WITH CONSISTENT SNAPSHOT",
    ],
    "sqlite": ["PRAGMA query_only = ON", "BEGIN"],
}

Query = Select[*tuple[Any, ...]]


class Source:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def batches(self, query: Query | str, layout: Layout | None = None) -> Generator[Table, None, None]:
        """Cells as text. Only the columns that the layout knows are kept, or all if there is none."""
        options = {"stream_results": True, "no_parameters": isinstance(query, str)}
        with _reading():
            result = (
                self.connection.exec_driver_sql(query.strip().rstrip(";"), execution_options=options)
                if isinstance(query, str)
                else self.connection.execute(query, execution_options=options)
            )
            with result:
                names, start = list(result.keys()), 1
                fields = layout.locate(names) if layout else {name: position for position, name in enumerate(names)}
                for rows in result.partitions(BATCH):
                    cells = list(zip(*rows, strict=True))
                    frame = pl.DataFrame({field: _as_text(cells[position]) for field, position in fields.items()})
                    frame = frame.with_columns(row=pl.int_range(start, start + len(rows)))
                    table = Table(frame, {field: names[position] for field, position in fields.items()}, unit="row")
                    table.drop_blanks()
                    start += len(rows)
                    yield table

    def rows(self, query: Query) -> Sequence[Any]:
        """For small tables."""
        with _reading():
            return self.connection.execute(query).all()


@contextmanager
def open_source(address: str) -> Iterator[Source]:
    engine = create_engine(_parse(address), poolclass=NullPool, hide_parameters=True)
    try:
        with _reading():
            connection = engine.connect()
    except (TypeError, AttributeError, ValueError) as error:
        raise UserError(f"The database's driver doesn't take an option after the address's ?: {error}.") from error
    with connection:
        with _reading():
            for statement in OPENINGS[engine.name]:
                connection.exec_driver_sql(statement)
        yield Source(connection)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        raise UserError(f"The forum's database said: {' '.join(str(error.orig).split())[:500]}") from error
    except ResourceClosedError as error:
        raise UserError("--query should be one SELECT, with a row for each post.") from error


def _parse(address: str) -> URL:
    try:
        url = make_url(address)
        url = url.set(drivername=DRIVERS[url.get_backend_name()])
    except (ArgumentError, KeyError, ValueError):
        raise UserError(
            "The address should look like postgresql://user:password@host/name, mysql://… or sqlite:///forum.db."
        ) from None
    if not url.database:
        raise UserError("The address should end with the database's name, as in mysql://user:password@host/name.")
    if url.drivername != "sqlite":
        options = {"connect_timeout": "10", **url.query}
        if options.get("ssl-mode") == "REQUIRED":  # As managed hosts write it. Any TLS option makes the driver insist.
            del options["ssl-mode"]
            options["ssl_check_hostname"] = "false"
        return url.set(query=options)
    return url.set(database=Path(url.database or "").resolve(strict=True).as_uri(), query={"mode": "ro", "uri": "true"})


def _as_text(cells: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds in ({int}, {str}, {datetime}):
        return typed_column(pl.Series(cells))
    return text_column([_from_bytes(cell) if isinstance(cell, bytes) else cell for cell in cells])


def _from_bytes(cell: bytes) -> object:
    """MySQL gives BIT(1), and text with a binary collation, as bytes."""
    return cell[0] if cell in (b"\0", b"\1") else cell.decode(errors="replace")
