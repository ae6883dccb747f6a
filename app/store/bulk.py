"""Move whole columns in and out of the database, in one statement and with no Python object per row."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import orjson
import polars as pl
from sqlalchemy import ARRAY, ColumnElement, Connection, Integer, Select, Table, Text, any_, cast, func, literal, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError
from sqlalchemy.types import NullType

FEW, MANY = 100, 20_000
POLARS_TYPES: dict[type, pl.DataType] = {int: pl.Int64(), float: pl.Float64(), str: pl.String(), bool: pl.Boolean()}


def read_frame(connection: Connection, query: Select[*tuple[Any, ...]]) -> pl.DataFrame:
    """The rows of a query with no grouping or limit, in no promised order."""
    columns = list(query.selected_columns)
    gathered = (_gather(connection.dialect.name, column) for column in columns)
    lists = connection.execute(query.with_only_columns(*gathered, maintain_column_froms=True)).one()
    return pl.DataFrame(_parse(column, text or "[]") for column, text in zip(columns, lists, strict=True))


def _parse(column: ColumnElement[Any], text: str) -> pl.Series:
    kind = column.type.python_type
    if kind is int and len(text) > MANY and "n" not in text:
        return pl.Series(column.name, np.fromstring(text[1:-1], np.int64, sep=","))
    return pl.Series(column.name, orjson.loads(text), POLARS_TYPES[kind], strict=False)


@lru_cache(256)
def _gather(dialect: str, column: ColumnElement[Any]) -> ColumnElement[Any]:
    values = cast(column, Integer) if column.type.python_type is bool else column
    if dialect == "sqlite":
        return func.json_group_array(values, type_=Text)
    return cast(func.array_to_json(func.array_agg(values)), Text)


def insert_frame(connection: Connection, table: Table, frame: pl.DataFrame) -> None:
    if frame.is_empty():
        return
    frame = frame.select(column for column in frame if column.count())
    names = ", ".join(f'"{name}"' for name in frame.columns)
    if connection.dialect.name == "sqlite":
        if len(frame) > MANY:  # An import must keep the indexes in memory.
            connection.exec_driver_sql("PRAGMA cache_size = -524288")
        values = ", ".join(f"json_extract(value, '$.{index}')" for index in range(frame.width))
        rows = frame.rename({name: str(index) for index, name in enumerate(frame.columns)}).write_json()
        connection.exec_driver_sql(f"INSERT INTO {table.name} ({names}) SELECT {values} FROM json_each(?)", (rows,))
    else:
        # Quoted, because a lone \. would end the data.
        _copy(
            connection,
            f"COPY {table.name} ({names}) FROM STDIN (FORMAT csv)",
            frame.write_csv(include_header=False, quote_style="non_numeric"),
        )


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]], *, adding: bool = False) -> None:
    """Insert rows. One that is there already gets the new values or, if `adding`, their sum with its own."""
    if rows:
        insert = (sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert)(table)
        names = (name for name in rows[0] if not table.c[name].primary_key)
        values = {name: insert.excluded[name] + table.c[name] if adding else insert.excluded[name] for name in names}
        connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=values), rows)


def among(connection: Connection, column: ColumnElement[Any], values: Collection[Any]) -> ColumnElement[bool]:
    """`column IN values`, for any number of values."""
    if connection.dialect.name == "sqlite":
        if len(values) <= FEW:  # Quicker to build.
            return column.in_(list(values))
        listed = func.json_each(orjson.dumps(list(values)).decode()).table_valued("value")
        return column.in_(select(listed.c.value))
    if column.type.python_type is str:
        return column == any_(literal(list(values), ARRAY(Text)))
    # As one untyped text, which is quick to send. Postgres gives it the column's type, and only then hashes it.
    return column == any_(literal("{" + orjson.dumps(list(values)).decode()[1:-1] + "}", NullType()))


def _copy(connection: Connection, statement: str, data: str) -> None:
    import psycopg

    try:
        cursor: Any = connection.connection.cursor()
        with cursor, cursor.copy(statement) as copy:
            copy.write(data)
    except psycopg.Error as error:
        raise DBAPIError.instance(statement, None, error, psycopg.Error) from error
