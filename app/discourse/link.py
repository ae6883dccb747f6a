"""What is remembered of the connected site, so that any process can carry on."""

from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection

from app.settings import Settings
from app.store.database import Write
from app.store.site import read_fact, set_fact

FACT = "discourse"


class Link(BaseModel):
    url: str | None = None
    had_key: bool = False
    about_topics: list[int] = []
    newest_post: int = 0
    """The highest id that the API has listed."""
    fills_pages: bool = False
    """Whether the site fills a page across gaps in ids. Older releases don't, and give empty pages in mid-history."""
    cursor: int | None = None
    """Where the sweep through all posts has come to, going down."""
    sweeps: int = 0
    sweeps_wanted: int = 0
    """By `threadlift import`."""
    thread_cursor: int = 0
    imported_at: int = 0
    webhook_at: int | None = None
    refusal_at: int | None = None
    requests: list[float] = []
    """The times of the latest, some of them still to come."""


def read_link(connection: Connection) -> Link:
    return Link(**read_fact(connection, FACT) or {})


def update_link(write: Write, **fields: Any) -> None:
    set_fact(write, FACT, {**read_link(write.connection).model_dump(), **fields})


def site_url(connection: Connection, settings: Settings) -> str | None:
    return settings.discourse_url or read_link(connection).url
