"""Where Discourse, phpBB and Flarum keep their posts, threads and permissions."""

import html
from collections.abc import Callable, Sequence
from functools import reduce
from operator import and_
from typing import Any, NamedTuple

import polars as pl
from sqlalchemy import ColumnElement, TableClause, case, column, func, inspect, literal, null, or_, select, table

from app.errors import UserError
from app.ingest.permissions import discourse_readers
from app.ingest.sql.source import Query, Source
from app.store.mirror import EVERYONE, NOBODY, ForumWord, Readers
from app.store.tables import DEFAULT_FORUM

FLARUM_ADMINS, FLARUM_EVERYONE = "1", {"2", "3"}


class Preset(NamedTuple):
    forums: dict[str, ForumWord]
    threads: Query
    """Whatever it leaves out is deleted."""
    describe: Callable[[pl.DataFrame], pl.DataFrame]
    """Completes a batch of those rows. `url` is a path from the forum's own address."""
    posts: Query
    members: Query | None
    """All their ids, if the table can be read."""
    bots: Sequence[str] = ()


class Schema:
    """The source's tables, without their prefix. Versions and extensions add some tables and columns."""

    def __init__(self, source: Source, prefix: str | None, needed: dict[str, str]) -> None:
        self._inspector = inspect(source.connection)
        self._names = {*self._inspector.get_table_names(), *self._inspector.get_view_names()}
        prefixes = {name.removesuffix("posts") for name in self._names} if prefix is None else {prefix}
        fitting = sorted(start for start in prefixes if all(start + name in self._names for name in needed))
        if not fitting:
            raise UserError(
                f"The database lacks the tables {', '.join(needed)}. Check --preset, and that this user may read them."
            )
        if len(fitting) > 1 and "" not in fitting:
            raise UserError(f"The database holds several forums. Choose one with --prefix: {', '.join(fitting)}.")
        self._prefix = fitting[0]
        for name, columns in needed.items():
            if missing := set(columns.split()) - set(self[name].c.keys()):
                raise UserError(f"The table {self._prefix}{name} has no column {min(missing)}. Check --preset.")

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._names

    def __getitem__(self, name: str) -> TableClause:
        described = self._inspector.get_columns(self._prefix + name)
        return table(self._prefix + name, *(column(one["name"]) for one in described))

    def members(self, key: str = "id") -> Query | None:
        return select(self["users"].c[key].label("id")) if "users" in self else None

    def user_name(self, author: ColumnElement[Any], key: str = "id") -> ColumnElement[Any]:
        if "users" not in self:
            return null().label("user_name")
        users = self["users"]
        return select(_optional(users, "username")).where(users.c[key] == author).label("user_name")


def discourse(source: Source, prefix: str | None) -> Preset:
    needed = {
        "posts": "id topic_id user_id created_at post_type hidden user_deleted deleted_at",
        "topics": "id title slug category_id archetype visible closed archived deleted_at",
        "categories": "id read_restricted topic_id",
    }
    schema = Schema(source, prefix, needed)
    posts, topics, categories = (schema[name] for name in needed)
    names = dict(source.rows(select(*schema["groups"].c["id", "name"]))) if "groups" in schema else {}
    granted: dict[int, list[tuple[str, int]]] = {}
    for row in source.rows(select(schema["category_groups"])) if "category_groups" in schema else []:
        group = names.get(row.group_id, str(row.group_id)) if row.group_id else "everyone"
        granted.setdefault(row.category_id, []).append((group, getattr(row, "permission_type", 1)))
    listed = source.rows(select(*categories.c["id", "read_restricted"], _optional(categories, "name")))
    stands = (topics.c.archetype != "private_message") & topics.c.deleted_at.is_(None)
    is_about = topics.c.id.in_(select(categories.c.topic_id).where(categories.c.topic_id.is_not(None)))
    state = _state(hidden=is_about | ~topics.c.visible, closed=or_(topics.c.closed, topics.c.archived))
    author = posts.c.user_id
    return Preset(
        {str(id_): ForumWord(name, discourse_readers(closed, granted.get(id_, []))) for id_, closed, name in listed},
        select(*topics.c["id", "title", "slug"], topics.c.category_id.label("forum"), state).where(stands),
        lambda rows: rows.with_columns(url=pl.format("/t/{}/{}", pl.col("slug").fill_null("-"), "id")),
        _posts(posts.c.id, posts.c.topic_id, author, posts.c.created_at, schema.user_name(author))
        .join_from(posts, topics, topics.c.id == posts.c.topic_id)
        .where(stands, ~is_about, posts.c.post_type == 1, ~posts.c.hidden, ~posts.c.user_deleted)
        .where(posts.c.deleted_at.is_(None)),
        schema.members(),
        [str(id_) for (id_,) in source.rows(select(author).where(author < 0).distinct())],
    )


def phpbb(source: Source, prefix: str | None) -> Preset:
    """Its permissions are not read, but for a forum's password."""
    needed = {
        "posts": "post_id topic_id poster_id post_time post_visibility",
        "topics": "topic_id forum_id topic_title topic_status topic_moved_id topic_visibility",
        "forums": "forum_id forum_password",
    }
    schema = Schema(source, prefix, needed)
    posts, topics = schema["posts"], schema["topics"]
    forums = [row._asdict() for row in source.rows(select(schema["forums"]))]
    locked = [forum["forum_id"] for forum in forums if forum.get("forum_status") == 1]
    stands = (topics.c.topic_visibility == 1) & (topics.c.topic_status != 2) & (topics.c.topic_moved_id == 0)
    state = _state(hidden=literal(False), closed=(topics.c.topic_status == 1) | topics.c.forum_id.in_(locked))
    author = func.nullif(posts.c.poster_id, 1)  # The shared guest.
    return Preset(
        {
            str(forum["forum_id"]): ForumWord(
                html.unescape(forum.get("forum_name", "")), NOBODY if forum["forum_password"] else None
            )
            for forum in forums
        },
        select(topics.c.topic_id.label("id"), topics.c.forum_id.label("forum"), topics.c.topic_title, state).where(
            stands
        ),
        lambda rows: rows.with_columns(
            title=pl.Series([text and html.unescape(text) for text in rows["topic_title"]], dtype=pl.String),
            url="/viewtopic.php?t=" + pl.col("id"),
        ),
        _posts(posts.c.post_id, posts.c.topic_id, author, posts.c.post_time, schema.user_name(author, "user_id"))
        .join_from(posts, topics, topics.c.topic_id == posts.c.topic_id)
        .where(stands, posts.c.post_visibility == 1),
        schema.members("user_id"),
    )


def flarum(source: Source, prefix: str | None) -> Preset:
    """A discussion's forum is its restricted tags, joined by +, or else its first tag."""
    needed = {
        "posts": "id discussion_id user_id created_at type hidden_at is_private",
        "discussions": "id title slug hidden_at is_private",
        "group_permission": "group_id permission",
    }
    schema = Schema(source, prefix, needed)
    posts, discussions = schema["posts"], schema["discussions"]
    forums, forum_of = _flarum_forums(source, schema)

    def stands(rows: TableClause) -> ColumnElement[bool]:
        return rows.c.hidden_at.is_(None) & ~rows.c.is_private & rows.c.get("is_approved", literal(True))

    state = _state(hidden=literal(False), closed=discussions.c.get("is_locked", literal(False)))
    return Preset(
        forums,
        select(*discussions.c["id", "title"], state).where(stands(discussions)),
        lambda rows: rows.with_columns(
            forum=pl.Series([forum_of.get(id_, DEFAULT_FORUM) for id_ in rows["id"]]), url="/d/" + pl.col("id")
        ),
        _posts(*posts.c["id", "discussion_id", "user_id", "created_at"], schema.user_name(posts.c.user_id))
        .join_from(posts, discussions, discussions.c.id == posts.c.discussion_id)
        .where(stands(discussions), stands(posts), posts.c.type == "comment"),
        schema.members(),
    )


def _flarum_forums(source: Source, schema: Schema) -> tuple[dict[str, ForumWord], dict[str, str]]:
    """Each forum, and each tagged discussion's."""
    permissions = source.rows(select(schema["group_permission"]))
    if "tags" not in schema or "discussion_tag" not in schema:
        if any(row.permission.startswith("tag") for row in permissions):
            raise UserError(
                "Tags restrict some discussions, so this user must be able to read tags and discussion_tag."
            )
        # The site has no tags, or hides them from this user. Nothing tells which.
        return {DEFAULT_FORUM: ForumWord(None, None)}, {}

    def readers(scope: str) -> Readers:
        allowed = []
        for right in ("viewForum", "discussion.reply"):
            groups = {str(row.group_id) for row in permissions if row.permission == scope + right}
            allowed.append(
                EVERYONE if groups & FLARUM_EVERYONE else Readers(False, frozenset({FLARUM_ADMINS, *groups}))
            )
        return reduce(and_, allowed)

    tags = {row.id: row._asdict() for row in source.rows(select(schema["tags"]))}
    tagged: dict[str, set[int]] = {}
    for row in source.rows(select(*schema["discussion_tag"].c["discussion_id", "tag_id"])):
        parent = tags.get(row.tag_id, {}).get("parent_id")
        tagged.setdefault(str(row.discussion_id), set()).update({row.tag_id, parent} & tags.keys())
    forums, forum_of = {DEFAULT_FORUM: ForumWord(None, readers(""))}, {}
    for discussion, ids in tagged.items():
        restricted = sorted(id_ for id_ in ids if tags[id_]["is_restricted"])
        chosen = restricted or sorted(ids, key=lambda id_: (tags[id_].get("position") is None, id_))[:1]
        forum = forum_of[discussion] = "+".join(map(str, chosen)) or DEFAULT_FORUM
        if forum not in forums:
            name = " + ".join(str(tags[id_].get("name", id_)) for id_ in chosen)
            forums[forum] = ForumWord(
                name, reduce(and_, [readers(f"tag{id_}.") for id_ in restricted] or [readers("")])
            )
    return forums, forum_of


def _optional(rows: TableClause, name: str) -> ColumnElement[Any]:
    return rows.c[name] if name in rows.c else null()


def _state(*, hidden: ColumnElement[bool], closed: ColumnElement[bool]) -> ColumnElement[str]:
    return case((hidden, "hidden"), (closed, "closed"), else_="open").label("state")


def _posts(*columns: ColumnElement[Any]) -> Query:
    names = ("post_id", "thread_id", "user_id", "created_at", "user_name")
    return select(*(one.label(name) for one, name in zip(columns, names, strict=True)))


PRESETS: dict[str, Callable[[Source, str | None], Preset]] = {"discourse": discourse, "phpbb": phpbb, "flarum": flarum}
