"""Load a file of members' daily followers, posts and ads."""

from pathlib import Path

import polars as pl

from app import clock
from app.errors import UserError
from app.ids import GUEST
from app.ingest.checks import id_faults
from app.ingest.columns import Layout
from app.ingest.dates import read_dates
from app.ingest.files import read_table
from app.ingest.post_file import Reading, read_ids
from app.ingest.table import Table, fault
from app.store.database import Database
from app.store.identities import ensure
from app.store.influencers import add_days, enrol, enrolled_keys
from app.store.tables import members

FOLLOWERS = Layout(
    {
        "user_id": "userid accountid memberid authorid user account member influencer username id",
        "date": "date day timestamp datetime createdat",
        "followers": "followers followercount followerscount audience subscribers",
        "posts": "posts postcount postsperday",
        "ads": "ads adcount adposts sponsoredposts sponsored",
    },
    required=("user_id", "date", "followers"),
)
COUNTS = ("followers", "posts", "ads")
# A day is the one that is written, and not UTC's.
OFFSET = r"(:[0-9.]+) ?[-+][0-9]{2}(:?[0-9]{2})?$"
# Counts are whole, so a mark before three digits can only group thousands.
GROUPED = r"^-?[0-9]{1,3}([,.'’ \u00a0\u202f][0-9]{3})+([.,]0{1,2})?$"


def import_followers(database: Database, path: Path, reading: Reading, *, enrolling: bool) -> Table:
    """The rows that were stored, and those that were rejected."""
    table = _read(path, reading)
    with database.write() as write:
        keys = enrolled_keys(write.connection)
        if enrolling:
            named = ensure(write, members, table.rows["user_id"])
            keys |= {id_: enrol(write, id_, {}) for id_, key in named.items() if key != GUEST and id_ not in keys}
        table.rows = table.rows.with_columns(
            member=pl.col("user_id").replace_strict(keys, default=None, return_dtype=pl.Int64)
        )
        problem = "was erased" if enrolling else "is not enrolled; --enrol shows the file's members to advertisers"
        table.reject([fault(pl.col("member").is_null(), "user_id", problem, quoting="user_id")])
        table.rejected = table.rejected.sort("row")
        if table.rows.is_empty():
            first = "".join(
                f" The first is {table.unit} {row}, {reason}." for row, reason in table.rejected.head(1).rows()
            )
            raise UserError(f"Nothing was imported: the file has no usable row.{first}")
        add_days(write, table.rows)
    return table


def _read(path: Path, reading: Reading) -> Table:
    table = read_table(path, FOLLOWERS.choosing(reading.columns), reading.encoding)
    damaged_ids = read_ids(table)
    rows = table.rows.with_columns(pl.lit(None, pl.String).alias(name) for name in COUNTS if name not in table.columns)
    texts = pl.col(COUNTS)
    whole = texts.str.replace(r"[.,]0{1,2}$", "")
    table.rows = rows.with_columns(
        texts.name.suffix("_text"),
        pl.when(texts.str.contains(GROUPED))
        .then(whole.str.replace_all("[^-0-9]", ""))
        .when(texts.str.contains("(?i)e[+]?[0-9]+$"))
        .then(texts.cast(pl.Float64, strict=False).round().cast(pl.Int64, strict=False).cast(pl.String))
        .otherwise(whole)
        .cast(pl.Int64, strict=False),
        day=read_dates(rows["date"].str.replace(OFFSET, "$1"), None, reading.date_format).micros // clock.DAY,
    )
    day, same_day = pl.col("day"), ("user_id", "day")
    table.reject(
        [
            *(
                fault(pl.col(name).is_null(), name.removesuffix("_text"), "missing")
                for name in ("user_id", "date", "followers_text")
            ),
            *damaged_ids,
            *id_faults("user_id"),
            fault(day.is_null(), "date", "is not a date, or its form needs --date-format", quoting="date"),
            fault(~day.is_between(0, clock.now() // clock.DAY + 1), "date", "is ahead, or before 1970", quoting="date"),
            *(
                fault(
                    ~pl.col(name).is_between(least, 10**10).fill_null(False),
                    name,
                    "is not a count",
                    quoting=f"{name}_text",
                )
                for name, least in (("followers", 0), ("posts", -(10**10)), ("ads", 0))
            ),
        ]
    )
    differs = pl.any_horizontal(texts.ne_missing(texts.first().over(same_day)))
    table.reject([fault(differs, "date", "has other figures in an earlier row", quoting="date")])
    # A difference of running totals is negative where posts were deleted.
    if negative := (table.rows["posts"] < 0).sum():
        table.notes.append(f"Negative counts of posts, which were taken as unknown: {negative:,}.")
    if "ads" not in table.columns:
        table.notes.append("The file has no column of ads, so churn stays a guess.")
    table.rows = table.rows.with_columns(posts=pl.when(pl.col("posts") >= 0).then("posts")).unique(
        same_day, maintain_order=True
    )
    return table
