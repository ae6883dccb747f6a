"""Read a Stack Exchange dump. Questions are threads, and their answers and all comments are posts."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl
from lxml import etree

from app.errors import UserError
from app.ingest.files import opened
from app.ingest.post_file import Reading, interpret_posts
from app.ingest.table import Table

POST_FIELDS = "Id PostTypeId ParentId OwnerUserId CreationDate Title Tags ClosedDate LockedDate DeletionDate"
QUESTION, ANSWER = "1", "2"
# Recent dumps hold these as watermarks.
MADE_UP = ["1000000001", "1000000010"]
COMMUNITY_BOT = "-1"


def find_part(folder: Path, name: str) -> Path | None:
    """Such as Posts.xml, or posts.xml.gz."""
    return next((path for path in sorted(folder.iterdir()) if path.name.lower().startswith(f"{name}.xml")), None)


def read_stack_exchange(folder: Path) -> Table:
    every = _read_part(folder, "posts", POST_FIELDS)
    kind = pl.col("PostTypeId")
    posts = every.filter(kind.is_in([QUESTION, ANSWER]), ~pl.col("Id").is_in(MADE_UP).fill_null(False))
    if posts.is_empty():
        raise UserError(f"Posts.xml in {folder} holds no questions or answers.")

    def of_question(column: str) -> pl.Expr:
        return pl.when(kind == QUESTION).then(column)

    posts = posts.select(
        "row",
        post_id="Id",
        thread_id=pl.when(kind == QUESTION).then("Id").otherwise("ParentId"),
        user_id="OwnerUserId",
        created_at="CreationDate",
        reply_to="ParentId",
        title=of_question("Title"),
        tags=of_question("Tags"),
        closed=of_question("ClosedDate"),
        locked=of_question("LockedDate"),
        hidden=of_question("DeletionDate"),
        deleted="DeletionDate",
    )
    all_comments = _read_part(folder, "comments", "Id PostId UserId CreationDate")
    comments = all_comments.join(posts.select("thread_id", PostId="post_id").unique("PostId"), on="PostId").select(
        "row",
        "thread_id",
        # Comments have their own sequence of ids.
        post_id="c" + pl.col("Id"),
        user_id="UserId",
        created_at="CreationDate",
        reply_to="PostId",
    )
    names = (
        _read_part(folder, "users", "Id DisplayName").select(user_id="Id", user_name="DisplayName").unique("user_id")
    )
    rows = pl.concat([posts, comments.sort("row")], how="diagonal")
    rows = rows.join(names, on="user_id", how="left", maintain_order="left")
    table = Table(rows, {name: name for name in rows.columns[1:]}, bots=[COMMUNITY_BOT])
    table.drop_blanks()
    if skipped := len(every) + len(all_comments) - len(rows):
        table.notes.append(f"Left out for belonging to no question, as tag wikis do: {skipped:,}.")
    if find_part(folder, "comments") is None:
        table.notes.append("The folder has no Comments.xml, so only questions and answers were read.")
    return interpret_posts(table, Reading(timezone="UTC"))


def _read_part(folder: Path, name: str, fields: str) -> pl.DataFrame:
    schema = pl.Schema({"row": pl.Int64, **dict.fromkeys(fields.split(), pl.String)})
    frames = [schema.to_frame()]
    if path := find_part(folder, name):
        rows = _read_rows(path, fields.split())
        while some := list(islice(rows, 50_000)):
            frames.append(pl.DataFrame(list(zip(*some, strict=True)), schema, orient="col"))
    return pl.concat(frames)


def _read_rows(path: Path, fields: list[str]) -> Iterator[tuple[object, ...]]:
    """One at a time, so that bodies never gather in memory."""
    with opened(path) as file:
        for _, row in etree.iterparse(file, tag="row", resolve_entities=False):
            yield row.sourceline, *map(row.get, fields)
            row.getparent().remove(row)
