"""What every post must satisfy, whichever way it came."""

import polars as pl

from app import clock, limits
from app.fields import LINK
from app.ids import CONTROL_CHARACTERS
from app.ingest.table import Table, fault
from app.store.posts import POST_SCHEMA

IDS = ("post_id", "thread_id", "user_id", "forum", "reply_to")


def check_posts(table: Table) -> None:
    """Reject the rows that can't be stored, and tidy the rest."""
    absent = {name: pl.lit(None, dtype) for name, dtype in POST_SCHEMA.items() if name not in table.rows.columns}
    table.rows = table.rows.with_columns(**absent).select(POST_SCHEMA.names())
    table.rows = table.rows.with_columns(pl.col("deleted").fill_null(False))
    at = pl.col("created_at")
    table.reject(
        [
            *(fault(pl.col(name).is_null(), name, "missing") for name in ("thread_id", "created_at", "post_id")),
            *(problem for name in IDS for problem in id_faults(name)),
            fault(at < 0, "created_at", "before 1970"),
            fault(
                at > clock.now() + clock.DAY, "created_at", "more than a day ahead; the time zone is the likely cause"
            ),
        ]
    )
    url = pl.col("url")
    is_link = url.str.contains(LINK) & (url.str.len_chars() <= limits.URL_LENGTH)
    if dropped := len(table.rows.filter(~is_link)):
        table.notes.append(f"Links left out for being neither http(s) addresses nor paths: {dropped:,}.")
    texts = pl.col("title", "user_name").str.replace_all("\0", "", literal=True).str.head(limits.TITLE_LENGTH)
    table.rows = table.rows.with_columns(texts.replace("", None), pl.when(is_link).then(url))


def id_faults(name: str) -> list[pl.Expr]:
    value = pl.col(name)
    return [
        fault(value.str.len_chars() > limits.ID_LENGTH, name, f"longer than {limits.ID_LENGTH} characters"),
        fault(value.str.contains(CONTROL_CHARACTERS), name, "holds a line break or another control character"),
    ]
