"""How much the store holds."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, exists, func, select
from typing_extensions import TypedDict

from app.influence.graph import VIRTUAL_USER
from app.store.models import active_version
from app.store.tables import edges, members, posts, threads


class Stats(TypedDict):
    users: int
    threads: int
    posts: int
    edges: int
    model_version: int | None


def read_stats(connection: Connection) -> Stats:
    """Members and threads count once they have a post. Nothing deleted counts, nor the virtual user's edges."""

    def count(table: Table, *conditions: ColumnElement[Any]) -> int:
        return connection.execute(select(func.count()).select_from(table).where(*conditions)).scalar_one()

    version = active_version(connection)
    gone = select(threads.c.key).where(threads.c.deleted)
    standing = (~posts.c.deleted, posts.c.thread.not_in(gone))
    return Stats(
        users=count(members, exists().where(posts.c.member == members.c.key, *standing)),
        threads=count(threads, ~threads.c.deleted, exists().where(posts.c.thread == threads.c.key, ~posts.c.deleted)),
        posts=count(posts, *standing),
        edges=count(edges, edges.c.model == version, edges.c.source != VIRTUAL_USER),
        model_version=version,
    )
