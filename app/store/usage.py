"""Daily counts of sidebars and clicks. They name no member, so they outlast the retention limit."""

import polars as pl
from sqlalchemy import ColumnElement, Connection, select

from app import clock
from app.store.bulk import read_frame, upsert
from app.store.database import Write
from app.store.tables import usage

NO_EXPERIMENT = 0
COUNTS = ("sidebars", "fallbacks", "clicks")


def count_usage(write: Write, rows: pl.DataFrame, **counts: pl.Expr) -> None:
    """Takes `at`, `experiment` and `arm`."""
    totals = rows.group_by("experiment", "arm", day=pl.col("at") // clock.DAY).agg(**counts)
    upsert(write.connection, usage, [dict.fromkeys(COUNTS, 0) | row for row in totals.to_dicts()], adding=True)


def read_usage(connection: Connection, by: str, condition: ColumnElement[bool]) -> pl.DataFrame:
    return read_frame(connection, select(usage).where(condition)).group_by(by).agg(pl.sum(*COUNTS)).sort(by)
