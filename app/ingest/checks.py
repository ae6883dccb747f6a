"""What every post must satisfy, whichever way it came."""

import polars as pl

from app import clock, limits
from app.fields import LINK
from app.ids import CONTROL_CHARACTERS
from app.ingest.table import Table, fault
from app.store.mirror import WORD_SCHEMA
from app.store.posts import POST_SCHEMA

IDS = ("post_id", "thread_id", "user_id", "forum", "reply_to")
IS_LINK = pl.col("url").str.contains(LINK) & (pl.col("url").str.len_chars() <= limits.URL_LENGTH)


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
    if dropped := len(table.rows.filter(~IS_LINK)):
        table.notes.append(f"Links left out for being neither http(s) addresses nor paths: {dropped:,}.")
    table.rows = table.rows.with_columns(_tidy("title", "user_name"), pl.when(IS_LINK).then("url"))


def check_words(words: pl.DataFrame) -> pl.DataFrame:
    """Tidy what a connector says of threads."""
    absent = {name: pl.lit(None, pl.String) for name in WORD_SCHEMA if name not in words.columns}
    return words.with_columns(**absent).with_columns(_tidy("title"), pl.when(IS_LINK).then("url")).select(*WORD_SCHEMA)


def _tidy(*names: str) -> pl.Expr:
    return pl.col(*names).str.replace_all("\0", "", literal=True).str.head(limits.TITLE_LENGTH).replace("", None)


def id_faults(name: str) -> list[pl.Expr]:
    value = pl.col(name)
    return [
        fault(value.str.len_chars() > limits.ID_LENGTH, name, f"longer than {limits.ID_LENGTH} characters"),
        fault(value.str.contains(CONTROL_CHARACTERS), name, "holds a line break or another control character"),
    ]
