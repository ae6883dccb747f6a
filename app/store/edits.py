"""Changes to posts, threads and members. Each is remembered, even for an id not yet seen."""

from collections.abc import Collection, Mapping
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, bindparam, select

from app.ids import GUEST
from app.store.bulk import among
from app.store.database import Write
from app.store.identities import ensure, erasure_digests
from app.store.moves import inherit_access
from app.store.posts import DESCRIPTIONS
from app.store.tables import (
    PINNED,
    edges,
    erased_members,
    events,
    follower_days,
    forums,
    impressions,
    influencers,
    marks,
    members,
    post_edits,
    posts,
    subjects,
    threads,
)


def edit_threads(write: Write, edits: list[tuple[str, Mapping[str, Any]]]) -> None:
    """Set any of `state`, `forum`, `title`, `url` and `deleted`. Setting the state restores a thread."""
    keys = ensure(write, threads, (id_ for id_, _ in edits))
    forum_keys = ensure(write, forums, (fields["forum"] for _, fields in edits if "forum" in fields))
    changes: dict[int, dict[str, Any]] = {}
    for id_, fields in edits:
        values = {**fields, **{f"{name}_at": PINNED for name in DESCRIPTIONS if name in fields}}
        if "forum" in fields:
            values.update(forum=forum_keys[fields["forum"]], forum_named=True, forum_pinned=True)
        if "state" in fields:
            values = {"deleted": False, "state_pinned": True, "source_state": None, **values}
        if "deleted" in values:
            values["deleted_pinned"] = values["deleted"]
        if values:
            changes.setdefault(keys[id_], {"row_key": keys[id_]}).update(values)
    for _, alike in groupby(sorted(changes.values(), key=sorted), key=sorted):
        write.connection.execute(threads.update().where(threads.c.key == bindparam("row_key")), list(alike))
    write.touched.threads.update(keys.values())


def edit_post(write: Write, id_: str, fields: Mapping[str, Any]) -> None:
    """Set any of `thread_id`, `user_id` and `deleted`."""
    connection = write.connection
    values = {"deleted": fields["deleted"]} if "deleted" in fields else {}
    if "thread_id" in fields:
        values["thread"] = ensure(write, threads, [fields["thread_id"]])[fields["thread_id"]]
    if "user_id" in fields:
        values["member"] = ensure(write, members, [fields["user_id"]]).get(fields["user_id"], GUEST)
    if not values:
        return
    if not connection.execute(post_edits.update().where(post_edits.c.id == id_).values(values)).rowcount:
        connection.execute(post_edits.insert().values(id=id_, **values))
    if source := connection.scalar(select(posts.c.thread).where(posts.c.id == id_)):
        write.touched.threads.add(source)
        if "thread" in values:
            inherit_access(write, source, values["thread"])
    moved = posts.update().where(posts.c.id == id_).values(values).returning(posts.c.thread)
    write.touched.threads.update(connection.scalars(moved))


def edit_member(write: Write, id_: str, fields: Mapping[str, Any]) -> None:
    """Set any of `name`, `bot` and `personalise`. An erased member stays erased."""
    key = ensure(write, members, [id_])[id_]
    if key != GUEST and fields:
        values = {**fields, "name_pinned": True} if "name" in fields else fields
        write.connection.execute(members.update().where(members.c.key == key).values(values))
        write.touched.members.add(key)


def mark_bots(write: Write, ids: Collection[str]) -> None:
    if ids:
        marking = members.update().where(among(write.connection, members.c.key, ensure(write, members, ids).values()))
        write.touched.members.update(
            write.connection.scalars(marking.where(~members.c.bot).values(bot=True).returning(members.c.key))
        )


def erase_members(write: Write, ids: Collection[str]) -> None:
    """Forget members for good. Their posts stay as a guest's, and only a keyed hash of each id is kept."""
    connection = write.connection
    keys = {id_: key for id_, key in ensure(write, members, ids).items() if key != GUEST}
    if not keys:
        return

    def theirs(column: ColumnElement[int]) -> ColumnElement[bool]:
        return among(connection, column, keys.values())

    connection.execute(erased_members.insert(), [{"digest": digest} for digest in erasure_digests(connection, keys)])
    connection.execute(members.update().where(theirs(members.c.key)).values(id=None, name=None))
    connection.execute(post_edits.update().where(theirs(post_edits.c.member)).values(member=GUEST))
    cutting = edges.delete().where(theirs(edges.c.source) | theirs(edges.c.target))
    write.touched.edges |= connection.execute(cutting).rowcount > 0
    for table in (marks, events, impressions, subjects, influencers, follower_days):
        connection.execute(table.delete().where(theirs(table.c.member)))
    disowned = posts.update().where(theirs(posts.c.member)).values(member=GUEST).returning(posts.c.thread)
    write.touched.for_backlog.update(connection.scalars(disowned))
    write.touched.members.update(keys.values())
    write.touched.marks.update(keys.values())
    write.touched.access = True
