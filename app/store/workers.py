"""The heartbeats of job workers."""

from collections.abc import Collection

from sqlalchemy import Connection, select

from app import clock
from app.store.bulk import upsert
from app.store.database import Write
from app.store.tables import workers


def beat(write: Write, worker: str) -> None:
    upsert(write.connection, workers, [{"id": worker, "seen_at": clock.now()}])


def forget_workers(write: Write, ids: Collection[str]) -> None:
    write.connection.execute(workers.delete().where(workers.c.id.in_(ids)))


def count_live_workers(connection: Connection) -> int:
    """By this machine's clock, so only for reports."""
    return sum(seen_at > clock.now() - 60 * clock.SECOND for seen_at in read_beats(connection).values())


def read_beats(connection: Connection) -> dict[str, int]:
    """When each worker was last seen, by its own clock."""
    return dict(connection.execute(select(workers)).all())
