"""How much the store holds."""

from typing import NamedTuple

from sqlalchemy import Connection, distinct, func, select
from typing_extensions import TypedDict

from app import clock
from app.ids import GUEST
from app.influence.graph import VIRTUAL_USER
from app.sidebar.ledger import HORIZON
from app.store.forums import IS_OPEN, THREAD_FORUM
from app.store.history import IS_PERSON
from app.store.holdings import active_since
from app.store.models import active_version
from app.store.tables import edges, forums, members, posts, threads

QUIET_DAYS = 7
"""With no post for this long, posts may have stopped arriving."""


class Stats(TypedDict):
    users: int
    threads: int
    posts: int
    edges: int
    model_version: int | None


class Offer(NamedTuple):
    """The threads that somebody could be offered."""

    threads: int
    public: int
    unlinked: int
    untitled: int


def read_stats(connection: Connection) -> Stats:
    """Members and threads count once they have a post. Nothing deleted counts, nor the virtual user's edges."""

    version, gone = active_version(connection), select(threads.c.key).where(threads.c.deleted)
    authors, their_threads = distinct(func.nullif(posts.c.member, GUEST)), distinct(posts.c.thread)
    counting = select(func.count(authors), func.count(their_threads), func.count())
    counts = connection.execute(counting.where(~posts.c.deleted, posts.c.thread.not_in(gone))).one()
    between_members = select(func.count()).where(edges.c.model == version, edges.c.source != VIRTUAL_USER)
    return Stats(
        users=counts[0],
        threads=counts[1],
        posts=counts[2],
        edges=connection.execute(between_members).scalar_one(),
        model_version=version,
    )


def count_on_offer(connection: Connection, forum_time: int) -> Offer:
    readable = [row.key for row in connection.execute(select(forums)) if row.public or row.groups]
    kinds = (forums.c.public, threads.c.url.is_(None), threads.c.title.is_(None))
    query = (
        select(func.count(), *(func.count().filter(kind) for kind in kinds))
        .join_from(threads, forums, forums.c.key == THREAD_FORUM)
        .where(IS_OPEN, ~threads.c.deleted, forums.c.key.in_(readable))
        .where(active_since(forum_time - int(HORIZON) * clock.SECOND))
    )
    return Offer._make(connection.execute(query).one())


def busiest_member(connection: Connection, newest: int = 2000) -> tuple[str, float] | None:
    """Their id and their share of that many of the newest posts."""
    sample = select(posts.c.member).order_by(posts.c.created_at.desc()).limit(newest).subquery()
    query = select(members.c.id, func.count()).join(sample, sample.c.member == members.c.key).where(IS_PERSON)
    row = connection.execute(query.group_by(members.c.id).order_by(func.count().desc()).limit(1)).first()
    return (row[0], row[1] / newest) if row else None
