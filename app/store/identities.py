"""Turn the site's ids into keys. Members, threads and forums are created on first mention."""

import hmac
from collections.abc import Iterable

import polars as pl
from sqlalchemy import Connection, Table, bindparam, func, select

from app.ids import GUEST
from app.store.bulk import among, insert_frame, read_frame
from app.store.database import Write
from app.store.site import read_secret
from app.store.tables import erased_members, forums, members, threads

BLANK_ROWS: dict[Table, dict[str, object]] = {
    members: {"name_pinned": False, "bot": False, "personalise": True},
    threads: {"forum_named": False, "state": "open", "state_pinned": False, "deleted": False},
    forums: {},
}


def look_up(connection: Connection, table: Table, ids: pl.Series, *columns: str) -> pl.DataFrame:
    """`id`, `key`, `is_new` and the columns for each distinct id, as they are or would be on creation.

    An erased member has a guest's key, and is never new.
    """
    wanted = ids.drop_nulls().unique(maintain_order=True).rename("id")
    query = select(*table.c["id", "key", *columns]).where(among(connection, table.c.id, wanted.to_list()))
    rows = wanted.to_frame().join(read_frame(connection, query), on="id", how="left", maintain_order="left")
    key = pl.col("key")
    if not rows["key"].has_nulls():
        return rows.with_columns(is_new=False)
    if table is members and (erased := _erased_among(connection, rows.filter(key.is_null())["id"])):
        rows = rows.with_columns(key=pl.when(pl.col("id").is_in(erased)).then(GUEST).otherwise(key))
    highest = connection.scalar(select(func.max(table.c.key))) or 0
    return rows.with_columns(
        key.fill_null(key.is_null().cum_sum() + pl.lit(highest, pl.Int64)),
        *(pl.col(name).fill_null(value) for name, value in BLANK_ROWS[table].items() if name in columns),
        is_new=key.is_null(),
    )


def insert_new(write: Write, table: Table, rows: pl.DataFrame) -> None:
    """Create those rows from `look_up` that are new."""
    if not rows["is_new"].any():
        return
    rows = rows.filter("is_new").drop("is_new")
    blanks = {name: pl.lit(value) for name, value in BLANK_ROWS[table].items() if name not in rows.columns}
    insert_frame(write.connection, table, rows.with_columns(**blanks))
    write.touched.access |= table is forums


def ensure(write: Write, table: Table, ids: Iterable[str]) -> dict[str, int]:
    """The keys of these ids, created where need be."""
    rows = look_up(write.connection, table, pl.Series(list(ids), dtype=pl.String))
    insert_new(write, table, rows)
    return dict(zip(rows["id"], rows["key"], strict=True))


def erasure_digests(connection: Connection, ids: Iterable[str]) -> list[str]:
    secret = read_secret(connection).encode()
    return [hmac.digest(secret, id_.encode(), "sha256").hex() for id_ in ids]


def _erased_among(connection: Connection, ids: pl.Series) -> list[str]:
    if connection.scalar(select(erased_members.c.digest).limit(1)) is None:
        return []
    by_digest = dict(zip(erasure_digests(connection, ids), ids, strict=True))
    found = select(erased_members.c.digest).where(among(connection, erased_members.c.digest, by_digest))
    return [by_digest[digest] for digest in connection.scalars(found)]


def updated(rows: pl.DataFrame, updates: dict[str, pl.Expr]) -> pl.DataFrame:
    """Rows from `look_up` as they are to be, with `changed`."""
    after = rows.with_columns(**updates)
    return after.with_columns(changed=pl.any_horizontal(pl.col(name).ne_missing(rows[name]) for name in updates))


def save_updated(write: Write, table: Table, rows: pl.DataFrame, columns: Iterable[str]) -> None:
    insert_new(write, table, rows.drop("changed"))
    if (is_edited := rows["changed"] & ~rows["is_new"]).any():
        changed = rows.filter(is_edited).select(*columns, row_key="key")
        write.connection.execute(table.update().where(table.c.key == bindparam("row_key")), changed.to_dicts())
