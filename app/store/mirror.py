"""Take a connector's word on forums, threads and posts, without undoing what the owner has set."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import polars as pl
from sqlalchemy import Connection, select

from app.store.bulk import among
from app.store.database import Write
from app.store.identities import ensure, look_up, save_updated, updated
from app.store.posts import DESCRIPTIONS
from app.store.tables import PINNED, forums, post_edits, posts, threads

STATES = ("open", "closed", "hidden", "deleted")
"""From the loosest to the strictest."""
UNCONFIRMED = "unconfirmed"
"""The state of a thread that is known only from its posts, which don't say whether it is listed."""
WORD_SCHEMA = pl.Schema(dict.fromkeys(["id", "state", "forum", *DESCRIPTIONS], pl.String))
COLUMNS = (
    *("source_state", "deleted", "deleted_pinned", "forum", "forum_named", "forum_pinned", "source_forum"),
    *(f"{name}{at}" for name in DESCRIPTIONS for at in ("", "_at")),
)


class Readers(NamedTuple):
    public: bool
    groups: frozenset[str] = frozenset()

    def __and__(self, other: "Readers") -> "Readers":
        """No member is among these who is not among both."""
        return other if self.public else self if other.public else Readers(False, self.groups & other.groups)


EVERYONE, NOBODY = Readers(True), Readers(False)


class ForumWord(NamedTuple):
    name: str | None
    readers: Readers | None
    """None if the connector can't tell."""


def mirror_forums(write: Write, words: Mapping[str, ForumWord]) -> None:
    """The owner's own declaration stands, but is narrowed whenever the source's readers change."""
    keys, before = ensure(write, forums, words), source_readers(write.connection)
    for row in write.connection.execute(
        select(forums).where(among(write.connection, forums.c.key, keys.values()))
    ).all():
        name, told = words[row.id]
        values: dict[str, Any] = {"name": name} if name and name != row.name and not (row.pinned and row.name) else {}
        if told is not None and told != before.get(row.id):
            readers = told & Readers(row.public, frozenset(row.groups or ())) if row.pinned else told
            values.update(public=readers.public, groups=sorted(readers.groups), pinned=readers != told)
            values["source_readers"] = [told.public, sorted(told.groups)]
        if values:
            write.connection.execute(forums.update().where(forums.c.key == row.key).values(values))
            write.touched.access = True


def source_readers(connection: Connection) -> dict[str, Readers]:
    told = connection.execute(select(*forums.c["id", "source_readers"]).where(forums.c.source_readers.is_not(None)))
    return {id_: Readers(public, frozenset(groups)) for id_, (public, groups) in told}


def mirror_threads(write: Write, words: pl.DataFrame) -> None:
    """Takes WORD_SCHEMA, where null changes nothing.

    UNCONFIRMED applies only to a new thread, and a null state confirms such a thread as open.
    """
    if words.is_empty():
        return
    forum_keys = ensure(write, forums, words["forum"].drop_nulls().unique(maintain_order=True))
    words = words.unique("id", keep="last", maintain_order=True).with_columns(
        pl.col("forum").replace_strict(forum_keys, default=None, return_dtype=pl.Int64)
    )
    rows = look_up(write.connection, threads, words["id"], *COLUMNS).with_columns(
        pl.col("deleted_pinned", "forum_pinned").fill_null(False)
    )
    told, held, forum = pl.lit(words["state"]), pl.col("source_state"), pl.lit(words["forum"])
    state = (
        pl.when(told == UNCONFIRMED)
        .then(pl.when("is_new").then(told).otherwise(held))
        .otherwise(pl.coalesce(told, held.replace(UNCONFIRMED, None), pl.lit("open")))
    )
    is_gone = state.eq_missing("deleted")
    moves = forum.is_not_null() & (~pl.col("forum_pinned") | (forum != pl.col("source_forum")).fill_null(False))
    updates = {
        "source_state": state,
        "deleted": pl.col("deleted_pinned") | is_gone,
        "forum": pl.when(moves).then(forum).otherwise("forum"),
        "forum_named": pl.col("forum_named") | moves,
        "forum_pinned": pl.col("forum_pinned") & ~moves,
        "source_forum": pl.coalesce(forum, "source_forum"),
    }
    for name in DESCRIPTIONS:
        # A thread that is gone may have become a private message, so its title goes too.
        replaces = pl.col(f"{name}_at").ne_missing(PINNED) & (pl.lit(words[name]).is_not_null() | is_gone)
        updates[name] = pl.when(replaces).then(pl.when(~is_gone).then(pl.lit(words[name]))).otherwise(name)
        updates[f"{name}_at"] = pl.when(replaces).then(0).otherwise(f"{name}_at")
    rows = updated(rows, updates)
    save_updated(write, threads, rows, COLUMNS)
    write.touched.threads.update(rows.filter("changed", ~pl.col("is_new"))["key"])


def remove_posts(write: Write, ids: Collection[str]) -> int:
    """Delete posts that the source no longer has, unless a PATCH restored them. Returns how many."""
    restored = select(post_edits.c.id).where(post_edits.c.id == posts.c.id, ~post_edits.c.deleted).exists()
    removing = posts.update().where(among(write.connection, posts.c.id, ids), ~posts.c.deleted, ~restored)
    their_threads = write.connection.scalars(removing.values(deleted=True).returning(posts.c.thread)).all()
    write.touched.threads.update(their_threads)
    return len(their_threads)
