"""POST /posts."""

import re
from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal

import orjson
import polars as pl
from fastapi import APIRouter, Body
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SkipValidation, StringConstraints, ValidationError

from app import clock, limits
from app.api.access import AsForum
from app.api.problems import field_faults, summarise
from app.fields import Id, Name
from app.ingest.checks import check_posts
from app.ingest.loading import receive_posts
from app.ingest.table import Table, rejections
from app.store.database import Database
from app.store.posts import POST_SCHEMA

router = APIRouter(tags=["Posts"])

EXAMPLE = {
    "post_id": "9001",
    "thread_id": "1807",
    "user_id": "42",
    "created_at": "2026-03-14T09:26:53Z",
    "forum": "rail",
    "title": "Night trains from Vienna",
    "url": "https://forum.example/t/1807",
}


def _refuse_bare_dates(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,8}(\.[0-9]*)?", value):
        raise ValueError("Should be ISO 8601, such as 2024-03-13T09:05:00Z, or epoch seconds")
    return value


OptionalId = Annotated[Id | None, BeforeValidator(lambda value: None if value == "" else value)]
# The bound is generous, as long text is cut and not refused. It also makes Pydantic refuse lone surrogates.
Text = Annotated[str, StringConstraints(max_length=100_000)]


class Post(BaseModel):
    """Other fields, such as the body, are ignored and never stored."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    post_id: Id
    thread_id: Id
    user_id: OptionalId
    """Null for a guest."""
    created_at: Annotated[datetime, BeforeValidator(_refuse_bare_dates)]
    """ISO 8601, UTC if it has no zone; or epoch seconds or milliseconds."""
    forum: OptionalId = None
    title: Text | None = None
    """The thread's title."""
    url: Text | None = None
    """The thread's link: an http(s) address or a path. Anything else is left out."""
    tags: list[Name] | None = Field(default=None, max_length=limits.TAGS)
    reply_to: OptionalId = None
    user_name: Text | None = None
    thread_state: Literal["open", "closed", "hidden"] | None = None
    """A post can close or hide its thread. Only a PATCH reopens it."""


class Rejection(BaseModel):
    index: int
    reason: str


class Receipt(BaseModel):
    accepted: int
    duplicates: int
    rejected: list[Rejection]
    undeclared_forums: list[str]
    notes: list[str]


@router.post("/posts")
async def add_posts(
    posts: Annotated[list[SkipValidation[Post]], Body(max_length=limits.BATCH, examples=[[EXAMPLE]])], live: AsForum
) -> Receipt:
    """Add posts, in any order and as often as you like. A bad post is reported and doesn't stop the rest."""
    return await live.change(partial(receive, posts))


def receive(items: list[Any], database: Database) -> Receipt:
    rows, invalid = [], []
    for index, item in enumerate(items):
        try:
            post = Post.model_validate(item)
        except ValidationError as error:
            invalid.append((index, summarise(field_faults(error.errors()))))
        else:
            tags = orjson.dumps(post.tags).decode() if post.tags else None
            rows.append({**vars(post), "row": index, "created_at": clock.to_micros(post.created_at), "tags": tags})
    table = Table(pl.DataFrame(rows, POST_SCHEMA), rejected=rejections(invalid))
    if ignored := {name for item in items if isinstance(item, dict) for name in item} - set(Post.model_fields):
        table.notes.append(f"These fields were ignored: {ascii(sorted(ignored)[:20])[1:-1][:500]}.")
    check_posts(table)
    report = receive_posts(database, table)
    return Receipt(
        accepted=report.accepted,
        duplicates=report.duplicates,
        rejected=[Rejection(index=index, reason=reason) for index, reason in report.rejected.iter_rows()],
        undeclared_forums=report.undeclared_forums,
        notes=report.notes('PUT /forums/{id} with {"public": true} or its groups'),
    )
