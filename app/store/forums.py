"""Who may read each forum. A forum is hidden until it is declared."""

from collections.abc import Collection
from typing import TypedDict

from sqlalchemy import Connection, exists, func, select

from app.store.bulk import among
from app.store.database import Write
from app.store.identities import ensure
from app.store.tables import DEFAULT_FORUM_KEY, forums, threads

THREAD_FORUM = func.coalesce(threads.c.forum, DEFAULT_FORUM_KEY)
# The stricter of the owner's word and a connector's holds.
_SOURCE_STATE = func.coalesce(threads.c.source_state, "open")
IS_OPEN = (threads.c.state == "open") & (_SOURCE_STATE == "open")
IS_LISTED = (threads.c.state != "hidden") & _SOURCE_STATE.in_(["open", "closed"]) & ~threads.c.deleted


class ForumListing(TypedDict):
    id: str
    name: str | None
    declared: bool
    public: bool
    groups: list[str]
    threads: int


def declare_forum(
    write: Write, id_: str, *, public: bool, groups: Collection[str] = (), name: str | None = None
) -> None:
    key = ensure(write, forums, [id_])[id_]
    values = {"public": public, "groups": sorted(set(groups)), "name": forums.c.name if name is None else name}
    values["pinned"] = True
    write.connection.execute(forums.update().where(forums.c.key == key).values(values))
    write.touched.access = True


def declare_public(write: Write, ids: Collection[str]) -> None:
    """Make public those of the forums that nobody has declared yet."""
    undeclared = among(write.connection, forums.c.id, ids) & forums.c.public.is_(None)
    write.connection.execute(forums.update().where(undeclared).values(public=True, pinned=True))
    write.touched.access = True


def forum_keys_of(connection: Connection, thread_ids: Collection[str]) -> set[int]:
    return set(connection.scalars(select(THREAD_FORUM).where(among(connection, threads.c.id, thread_ids)).distinct()))


def undeclared_among(connection: Connection, keys: Collection[int]) -> list[str]:
    query = select(forums.c.id).where(among(connection, forums.c.key, keys), forums.c.public.is_(None))
    return sorted(connection.scalars(query))


def undeclared_with_threads(connection: Connection) -> list[str]:
    has_threads = exists().where(forums.c.key == THREAD_FORUM, ~threads.c.deleted)
    return sorted(connection.scalars(select(forums.c.id).where(forums.c.public.is_(None), has_threads)))


def list_forums(connection: Connection) -> list[ForumListing]:
    """Those that are declared or have threads."""
    per_forum = select(threads.c.forum, func.count()).where(~threads.c.deleted).group_by(threads.c.forum)
    counts = dict(connection.execute(per_forum).all())
    counts[DEFAULT_FORUM_KEY] = counts.get(DEFAULT_FORUM_KEY, 0) + counts.get(None, 0)
    return [
        ForumListing(
            id=row.id,
            name=row.name,
            declared=row.public is not None,
            public=bool(row.public),
            groups=row.groups or [],
            threads=counts.get(row.key, 0),
        )
        for row in connection.execute(select(forums).order_by(forums.c.id))
        if row.public is not None or counts.get(row.key)
    ]
