"""The few fields that we take from Discourse. Bodies and email addresses are dropped here."""

import re
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Annotated, Any
from urllib.parse import quote

import orjson
import polars as pl
from pydantic import BaseModel, BeforeValidator, Field

from app import clock, limits
from app.ingest.checks import check_posts
from app.ingest.permissions import discourse_readers
from app.ingest.table import Table
from app.store.mirror import WORD_SCHEMA, ForumWord
from app.store.posts import POST_SCHEMA

PRIVATE = "private_message"
REGULAR = 1

Number = Annotated[int, Field(gt=-(10**18), lt=10**18)]
Text = Annotated[str, Field(max_length=100_000)]
Word = dict[str, str | None]
"""A row of WORD_SCHEMA."""


class Post(BaseModel):
    id: Number
    topic_id: Number
    created_at: datetime
    user_id: Number | None = None
    username: Text | None = None
    post_number: int = 0
    post_type: int = REGULAR
    hidden: bool | None = None
    user_deleted: bool | None = None
    deleted_at: datetime | None = None
    category_id: Number | None = None
    topic_archetype: str | None = None
    topic_title: Text | None = None
    topic_slug: Text | None = None

    @property
    def counts(self) -> bool:
        is_gone = self.hidden or self.user_deleted or self.deleted_at
        return self.post_type == REGULAR and self.topic_archetype != PRIVATE and not is_gone

    def thread_word(self, state: str | None, site: str) -> Word:
        return _word(self.topic_id, state, self.category_id, self.topic_title, self.topic_slug, site)


class Stream(BaseModel):
    posts: list[Post] = []
    stream: list[Number] | None = None


class Topic(BaseModel):
    id: Number
    title: Text | None = None
    slug: Text | None = None
    category_id: Number | None = None
    archetype: str = "regular"
    visible: bool = True
    closed: bool = False
    archived: bool = False
    deleted_at: datetime | None = None
    # Newer releases send objects.
    tags: (
        list[Annotated[Text, BeforeValidator(lambda tag: tag.get("name") if isinstance(tag, dict) else tag)]] | None
    ) = None
    post_stream: Stream = Stream()

    def word(self, site: str, about_topics: Collection[int]) -> Word:
        if self.deleted_at or self.archetype == PRIVATE:
            return gone(str(self.id))
        is_hidden = not self.visible or self.id in about_topics
        state = "hidden" if is_hidden else "closed" if self.closed or self.archived else "open"
        tags = None if self.tags is None else orjson.dumps(self.tags[: limits.TAGS]).decode()
        return {**_word(self.id, state, self.category_id, self.title, self.slug, site), "tags": tags}


class Permission(BaseModel):
    group_id: int | None = None
    group_name: Annotated[str, Field(pattern=r"^[^\x00]*$")]
    permission_type: int


class Category(BaseModel):
    id: Number
    name: Annotated[str, Field(pattern=r"^[^\x00]*$")] | None = None
    read_restricted: bool = True
    group_permissions: list[Permission] | None = None
    topic_url: str | None = None

    @property
    def word(self) -> ForumWord:
        granted = (
            ("everyone" if one.group_id == 0 else one.group_name, one.permission_type)
            for one in self.group_permissions or []
        )
        return ForumWord(self.name, discourse_readers(self.read_restricted, granted))

    @property
    def about_topic(self) -> int | None:
        found = re.search(r"/t/[^/]*/([0-9]{1,18})/?$", self.topic_url or "")
        return int(found[1]) if found else None


def gone(thread: str) -> Word:
    return {"id": thread, "state": "deleted"}


def word_frame(words: Iterable[Word]) -> pl.DataFrame:
    return pl.DataFrame(list(words), WORD_SCHEMA)


def post_table(posts: Iterable[Post]) -> Table:
    """Those that count."""
    counted = [post for post in posts if post.counts]
    rows: list[dict[str, Any]] = [
        {
            "row": post.id,
            "post_id": str(post.id),
            "thread_id": str(post.topic_id),
            "user_id": None if post.user_id is None else str(post.user_id),
            "user_name": post.username,
            "created_at": clock.to_micros(post.created_at),
        }
        for post in counted
    ]
    bots = [str(post.user_id) for post in counted if (post.user_id or 0) < 0]
    table = Table(pl.DataFrame(rows, POST_SCHEMA), unit="post", bots=bots)
    check_posts(table)
    return table


def _word(id_: int, state: str | None, category: int | None, title: str | None, slug: str | None, site: str) -> Word:
    url = f"{site}/t/{quote(slug or '-', safe='%')}/{id_}"
    return {"id": str(id_), "state": state, "forum": (category and str(category)) or None, "title": title, "url": url}
