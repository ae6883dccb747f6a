"""Experiments, and the members who have come into each."""

import secrets
from typing import Any

import polars as pl
from sqlalchemy import Connection, Row, func, select

from app import clock
from app.errors import ConflictError, MissingError
from app.experiments.split import Split
from app.store.bulk import among, insert_frame, read_frame
from app.store.database import Write
from app.store.site import set_default_algorithm
from app.store.tables import experiments, members, subjects

Record = Row[*tuple[Any, ...]]
IS_RUNNING = experiments.c.stopped_at.is_(None)


def start_experiment(write: Write, name: str | None, arms: dict[str, float], scale: float, started_at: int) -> Split:
    connection = write.connection
    if running := read_running(connection):
        raise ConflictError(f"Experiment {running.key} is still running. Stop it first: a member can be in only one.")
    split = Split((connection.scalar(select(func.max(experiments.c.key))) or 0) + 1, arms, secrets.token_hex(16))
    values = {"key": split.key, "name": name, "arms": arms, "salt": split.salt, "scale": scale}
    connection.execute(experiments.insert().values(**values, started_at=started_at))
    write.touched.access = True
    return split


def stop_experiment(write: Write, key: int, findings: dict[str, Any]) -> None:
    stopping = experiments.update().where(experiments.c.key == key, IS_RUNNING)
    write.connection.execute(stopping.values(stopped_at=clock.now(), findings=findings))
    write.touched.access = True


def adopt_arm(write: Write, key: int, arm: str) -> None:
    if (running := read_running(write.connection)) and running.key != key:
        raise ConflictError(f"Experiment {running.key} is choosing members' sidebars now. Stop it first.")
    write.connection.execute(experiments.update().where(experiments.c.key == key).values(adopted=arm))
    set_default_algorithm(write, arm)


def read_running(connection: Connection) -> Split | None:
    row = connection.execute(select(*experiments.c["key", "arms", "salt"]).where(IS_RUNNING)).first()
    return Split(*row) if row else None


def list_experiments(connection: Connection) -> list[Record]:
    """Newest first."""
    return list(connection.execute(select(experiments).order_by(experiments.c.key.desc())))


def find_experiment(connection: Connection, id_: str) -> Record:
    for record in list_experiments(connection):
        if str(record.key) == id_:
            return record
    raise MissingError("There is no such experiment. GET /experiments lists them.")


def add_subjects(write: Write, impressions: pl.DataFrame) -> None:
    """Keep each member's first request, which outlasts the impression."""
    connection = write.connection
    for (key,), rows in impressions.group_by("experiment"):
        arms = list(connection.execute(select(experiments.c.arms).where(experiments.c.key == key)).scalar_one())
        firsts = rows.group_by("experiment", "member").agg(
            arm=pl.col("algorithm").first().replace_strict(arms, range(len(arms))), first_at=pl.min("at")
        )
        theirs = among(connection, subjects.c.member, firsts["member"].to_list())
        known = read_frame(connection, select(subjects.c.member).where(subjects.c.experiment == key, theirs))
        insert_frame(connection, subjects, firsts.join(known, on="member", how="anti"))


def read_subjects(connection: Connection, key: int) -> pl.DataFrame:
    """Those who have since opted out stay, since leaving may be an effect of their arm."""
    query = select(*subjects.c["member", "arm", "first_at"]).join(members, members.c.key == subjects.c.member)
    return read_frame(connection, query.where(subjects.c.experiment == key, ~members.c.bot))
