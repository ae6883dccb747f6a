"""Read Reddit dumps in Pushshift's format: JSON Lines of comments, of submissions, or of both."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from app.ingest.files import opened
from app.ingest.post_file import Reading, interpret_posts
from app.ingest.records import text_column
from app.ingest.table import Table, rejections

FIELDS = [
    "id",
    "link_id",
    "parent_id",
    "author",
    "created_utc",
    "subreddit",
    "title",
    "permalink",
    "locked",
    "removed_by_category",
]
MODERATOR_BOT = "AutoModerator"


def is_reddit_dump(path: Path) -> bool:
    with opened(path) as file:
        first = _parse(file.readline(2**20))
    return first is not None and {"id", "created_utc", "subreddit"} <= first.keys()


def read_reddit(paths: Iterable[Path]) -> Table:
    frames: list[pl.DataFrame] = []
    broken: list[tuple[int, str]] = []
    for path in paths:
        records = _read_records(path, broken)
        while some := list(islice(records, 50_000)):
            numbers, *columns = zip(*some, strict=True)
            cells = {name: text_column(list(column)) for name, column in zip(FIELDS, columns, strict=True)}
            frames.append(pl.DataFrame({"row": numbers, **cells}))
    is_submission = pl.col("link_id").is_null() & pl.col("title").is_not_null()
    rows = pl.concat(frames).select(
        "row",
        # Comments and submissions have their own sequences of ids.
        post_id=pl.when(is_submission).then(pl.lit("t3_")).otherwise(pl.lit("t1_")) + pl.col("id"),
        thread_id=pl.when(is_submission).then("id").otherwise(pl.col("link_id").str.strip_prefix("t3_")),
        user_id="author",
        created_at="created_utc",
        forum="subreddit",
        reply_to="parent_id",
        title=pl.when(is_submission).then("title").str.replace_many({"&lt;": "<", "&gt;": ">", "&amp;": "&"}),
        url=pl.when(is_submission).then("https://www.reddit.com" + pl.col("permalink")),
        locked=pl.when(is_submission).then("locked"),
        hidden=pl.when(is_submission & pl.col("removed_by_category").is_not_null()).then(pl.lit("yes")),
    )
    table = Table(rows, {name: name for name in rows.columns[1:]}, rejections(broken), bots=[MODERATOR_BOT])
    table.drop_blanks()
    if not rows["title"].count():
        table.notes.append("There are no submissions here, so threads have no titles. Import those too, in any order.")
    return interpret_posts(table, Reading())


def _read_records(path: Path, broken: list[tuple[int, str]]) -> Iterator[tuple[Any, ...]]:
    """One at a time, so that bodies never gather in memory."""
    with opened(path) as file:
        for number, line in enumerate(file, 1):
            if record := _parse(line):
                yield number, *map(record.get, FIELDS)
            elif line.strip():
                broken.append((number, f"JSON: not a whole object, in {path.name}"))


def _parse(line: bytes) -> dict[str, Any] | None:
    try:
        record = orjson.loads(line)
    except ValueError:
        try:
            # Bodies that Reddit cut short can end in half an emoji, which only this parser takes.
            record = json.loads(json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace"))
        except (ValueError, RecursionError):
            return None
    return record if isinstance(record, dict) else None
