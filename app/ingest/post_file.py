"""Read a file of posts."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import orjson
import polars as pl

from app import limits
from app.errors import UserError
from app.ingest.checks import IDS, check_posts
from app.ingest.columns import Layout
from app.ingest.dates import read_dates
from app.ingest.files import read_table
from app.ingest.table import Table, fault
from app.store.posts import ORDERED_STATES

POSTS = Layout(
    {
        "post_id": "postid commentid messageid replyid idmsg pid id",
        "thread_id": "threadid topicid discussionid conversationid questionid linkid idtopic tid "
        "thread topic discussion threadurl topicurl permalink",
        "user_id": "userid authorid posterid memberid owneruserid senderid idmember uid "
        "user author poster member sender postedby username authorusername userusername authorname",
        "created_at": "createdat createdutc postedat postedon postedtime posteddate posttime postdate postertime "
        "creationdate datecreated dateposted createdon createddate createdtime created posted "
        "timestamp datetime dateline date time",
        "time_of_day": "time",
        "forum": "forum forumid categoryid boardid idboard nodeid forumname category categoryname subreddit board",
        "title": "title threadtitle topictitle discussiontitle subject topic thread discussion",
        "url": "url threadurl topicurl link permalink",
        "tags": "tags",
        "reply_to": "replyto replytoid replytopostid inreplyto parentid",
        "user_name": "username authorname displayname userdisplayname authorusername userusername author",
        "thread_state": "threadstate threadstatus topicstate topicstatus state status",
        "locked": "locked islocked threadlocked topiclocked",
        "closed": "closed isclosed threadclosed topicclosed closedat closeddate",
        "archived": "archived isarchived",
        "hidden": "hidden ishidden hiddenat threadhidden topichidden "
        "threaddeleted topicdeleted private isprivate unlisted",
        "visible": "visible isvisible threadvisible topicvisible",
        "deleted": "deleted isdeleted deletedat",
    },
    required=("thread_id", "user_id", "created_at"),
)

STATES = {
    **dict.fromkeys(["open", "active", "published", "visible", "approved", "unlocked", "0"], "open"),
    **dict.fromkeys(["closed", "locked", "archived"], "closed"),
    **dict.fromkeys(["hidden", "unlisted", "private", "deleted", "spam"], "hidden"),
}
FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "x", "locked", "closed", "hidden"], True),
    **dict.fromkeys(["false", "f", "no", "n", "open", "0000-00-00 00:00:00"], False),
}
FLAG_FIELDS = ("locked", "closed", "archived", "hidden", "visible", "deleted")
# How R, pandas and Reddit write an id that is not there.
NO_ID = ["NA", "N/A", "NaN", "null", "[deleted]", "[removed]"]
ROUNDED_NUMBER = r"^[0-9]([.,][0-9]+)?E\+[0-9]+$"
SPREADSHEET_ERROR = r"^#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)$"


class Reading(NamedTuple):
    """What a file can't say for itself."""

    columns: Mapping[str, str] = {}
    timezone: str | None = None
    date_format: str | None = None
    encoding: str | None = None


def read_post_file(path: Path, reading: Reading) -> Table:
    """The file's posts, checked."""
    return interpret_posts(read_table(path, POSTS.choosing(reading.columns), reading.encoding), reading)


def interpret_posts(table: Table, reading: Reading) -> Table:
    """Turn cells of text, under the fields of POSTS, into checked posts."""
    faults = [*read_ids(table), *_read_states(table), *_read_times(table, reading)]
    _share_restrictions(table)
    table.reject(faults)
    table.rows = table.rows.with_columns(created_at="micros", deleted="is_deleted", thread_state="state")
    if "tags" in table.columns:
        tags = table.rows["tags"].drop_nulls().unique()
        table.rows = table.rows.with_columns(
            pl.col("tags").replace(tags, pl.Series(map(_tag_list, tags), dtype=pl.String))
        )
    if "post_id" not in table.columns:
        _require_order(table)
        table.rows = table.rows.with_columns(post_id=_derive_ids(table.rows))
        table.notes.append("The source has no post ids, so each was made from the post's thread, member and time.")
    check_posts(table)
    if deleted := table.rows["deleted"].sum():
        table.notes.append(f"Posts that the source marks as deleted, which are stored as such: {deleted:,}.")
    return table


def _read_times(table: Table, reading: Reading) -> list[pl.Expr]:
    timezone, date_format = reading.timezone, reading.date_format
    text = pl.col("created_at")
    if "time_of_day" in table.columns:
        # A workbook's dates may carry a midnight of their own.
        day = text.str.strip_suffix("T00:00:00")
        joined = pl.concat_str(day, "time_of_day", separator=" ", ignore_nulls=True)
        table.rows = table.rows.with_columns(
            created_at=pl.when(day.str.contains(r"^[^:]*[^:0-9][^:]*$")).then(joined).otherwise(text)
        )
    dates = read_dates(table.rows["created_at"], timezone, date_format)
    table.rows = table.rows.with_columns(micros=dates.micros)
    if dates.zoneless:
        table.notes.append(f"Times with no zone were read as {timezone or 'UTC; --timezone sets another'}.")
    problem = "is not a date and time that exists, or its form needs --date-format"
    return [fault(pl.col("micros").is_null(), "created_at", problem, quoting="created_at")]


def _read_states(table: Table) -> list[pl.Expr]:
    def flag(name: str) -> pl.Expr:
        """Any number but 0 means yes, and so does a time, as in `deleted_at`."""
        if name not in table.columns:
            return pl.lit(None, pl.Boolean)
        text = pl.col(name).str.to_lowercase()
        word = text.replace_strict(FLAGS, default=None, return_dtype=pl.Boolean)
        is_time = pl.when(text.str.contains(r"[0-9]{4}|[0-9]:[0-9]")).then(True)
        return pl.coalesce(word, text.cast(pl.Float64, strict=False).fill_nan(0) != 0, is_time)

    def unknown(name: str, meaning: pl.Expr, expected: str) -> pl.Expr:
        return fault(meaning.is_null(), name, f"is not {expected}; --map {name}= leaves the column out", quoting=name)

    faults = [unknown(name, flag(name), "yes or no") for name in FLAG_FIELDS if name in table.columns]
    named = pl.lit(None, pl.String)
    if "thread_state" in table.columns:
        named = pl.col("thread_state").str.to_lowercase().replace_strict(STATES, default=None)
        faults.append(unknown("thread_state", named, "open, closed or hidden"))
    table.rows = table.rows.with_columns(
        is_deleted=flag("deleted"),
        state=pl.when(flag("hidden") | ~flag("visible") | (named == "hidden"))
        .then(pl.lit("hidden"))
        .when(flag("locked") | flag("closed") | flag("archived"))
        .then(pl.lit("closed"))
        .otherwise(named),
    )
    return faults


def read_ids(table: Table) -> list[pl.Expr]:
    """Undo what other programs did to the ids, and give the faults of those that are past that."""
    names = [name for name in IDS if name in table.columns]
    # A forum may well be called NA.
    optional = pl.col([name for name in names if name != "forum"])
    rows = table.rows.with_columns(pl.when(~optional.is_in(NO_ID)).then(optional))
    # pandas writes a column of integers that has a gap as 7.0, 8.0 and so on.
    ids = pl.col(names)
    were_integers = ids.str.contains(r"^-?[0-9]+\.0$").all()
    table.rows = rows.with_columns(pl.when(were_integers).then(ids.str.strip_suffix(".0")).otherwise(ids))
    damage = {
        ROUNDED_NUMBER: "was rounded by a spreadsheet; export ids as text",
        SPREADSHEET_ERROR: "is a spreadsheet error",
    }
    return [
        fault(pl.col(name).str.contains(pattern), name, problem, quoting=name)
        for name in names
        if name != "reply_to"
        for pattern, problem in damage.items()
    ]


def _share_restrictions(table: Table) -> None:
    """Often only the opening post names the forum or the state. They must hold even if its row is rejected."""
    shared = []
    if table.rows["state"].count():
        shared.append(pl.col("state").cast(ORDERED_STATES).max().over("thread_id").cast(pl.String))
    if "forum" in table.columns and table.rows["forum"].has_nulls():
        shared.append(pl.col("forum").fill_null(pl.col("forum").drop_nulls().first().over("thread_id")))
    table.rows = table.rows.with_columns(shared)


def _tag_list(text: str) -> str:
    """From a JSON list, `a,b`, `a;b`, `|a|b|` or `<a><b>`."""
    pieces = text.translate(str.maketrans(dict.fromkeys(';|<>[]{}"', ","))).split(",")
    return orjson.dumps([tag for piece in pieces if (tag := piece.strip(" '\0"))][: limits.TAGS]).decode()


def _require_order(table: Table) -> None:
    rows = table.rows.drop_nulls(["thread_id", "created_at"])
    discussions = (
        rows.group_by("thread_id").agg(pl.col("user_id", "created_at").n_unique()).filter(pl.col("user_id") > 1)
    )
    timeless = int((discussions["created_at"] == 1).sum())
    if timeless * 2 > len(discussions):
        raise UserError(
            f"The order of posts can't be known: the file has no post ids, and in {timeless} of {len(discussions)} "
            "threads with replies every post has the same time, probably the thread's. Influence is learned from "
            "who posts after whom, so export each post's own time or id, and name its column with --map."
        )
    if tied := len(rows.filter(pl.col("user_id").n_unique().over("thread_id", "created_at") > 1)):
        table.notes.append(f"Posts whose order is unknown, as another in their thread has the same time: {tied:,}.")


def _derive_ids(rows: pl.DataFrame) -> pl.Series:
    """Equal in every export that holds the post. Stored ids depend on this recipe, so it must never change."""
    content = pl.concat_str(pl.col("thread_id", "user_id", "created_at").cast(pl.String).fill_null(""), separator="\n")
    texts = rows.select(content.alias("text")).select(pl.format("{}\n{}", "text", pl.int_range(pl.len()).over("text")))
    digests = [hashlib.blake2b(text, digest_size=12).hexdigest() for text in texts.to_series().cast(pl.Binary)]
    return pl.Series(digests, dtype=pl.String)
