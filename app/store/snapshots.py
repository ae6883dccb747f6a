"""Arrays that a job keeps while it runs, so that all its workers start from the same."""

import io
from collections.abc import Callable, Collection

import numpy as np
from sqlalchemy import Connection, select

from app.arrays import Records
from app.store.database import Database, Write
from app.store.tables import snapshots


def shared_snapshot(database: Database, job_id: str, take: Callable[[], dict[str, Records]]) -> dict[str, Records]:
    """The first that any worker took."""
    stored = select(snapshots.c.arrays).where(snapshots.c.job == job_id)
    with database.read() as connection:
        data = connection.scalar(stored)
    if data is None:
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **take())
        with database.write() as write:
            if (data := write.connection.scalar(stored)) is None:
                data = file.getvalue()
                write.connection.execute(snapshots.insert().values(job=job_id, arrays=data))
    return dict(np.load(io.BytesIO(data)))


def jobs_with_snapshots(connection: Connection) -> list[str]:
    return list(connection.scalars(select(snapshots.c.job)))


def drop_snapshots(write: Write, job_ids: Collection[str]) -> None:
    write.connection.execute(snapshots.delete().where(snapshots.c.job.in_(job_ids)))
