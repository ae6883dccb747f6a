"""What webhooks have told of, and the forum has yet to confirm.

Events come in any order, so they only ever restrict. A notice asks for the truth, keeps a reading that began
before it from undoing the restriction, and is the tombstone of a post that was deleted before it arrived.
"""

from collections.abc import Iterable
from typing import Literal

from sqlalchemy import Connection, select

from app import clock
from app.store.bulk import upsert
from app.store.database import Write
from app.store.tables import notices

Kind = Literal["post", "thread", "forum", "member"]
KEPT_DAYS = 30


def add_notices(write: Write, kind: Kind, ids: Iterable[str]) -> None:
    rows = [{"kind": kind, "id": id_, "change": write.number, "settled_at": None} for id_ in set(ids)]
    upsert(write.connection, notices, rows)


def has_notice(connection: Connection, kind: Kind, id_: str) -> bool:
    return connection.scalar(select(notices.c.id).where(notices.c.kind == kind, notices.c.id == id_)) is not None


def noticed_after(connection: Connection, kind: Kind, change: int) -> list[str]:
    found = connection.execute(select(*notices.c["kind", "id"]).where(notices.c.change > change))
    return [row.id for row in found if row.kind == kind]


def open_notices(connection: Connection, limit: int | None = None) -> list[tuple[Kind, str, int]]:
    """Oldest first, each with the change that made it."""
    query = select(*notices.c["kind", "id", "change"]).where(notices.c.settled_at.is_(None))
    return [(row.kind, row.id, row.change) for row in connection.execute(query.order_by("change").limit(limit))]


def settle_notice(write: Write, kind: Kind, id_: str, change: int) -> None:
    """Unless it has been given again since that change."""
    same, now = (notices.c.kind == kind, notices.c.id == id_, notices.c.change == change), clock.now()
    # A member's id is not kept, since they may be erased.
    write.connection.execute(
        (notices.delete() if kind == "member" else notices.update().values(settled_at=now)).where(*same)
    )
    write.connection.execute(notices.delete().where(notices.c.settled_at < now - KEPT_DAYS * clock.DAY))
