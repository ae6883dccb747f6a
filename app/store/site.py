"""Choices and facts that hold for the whole site."""

from typing import Any

from sqlalchemy import Connection, select

from app.sidebar.algorithms import DEFAULT_ALGORITHM
from app.store.bulk import upsert
from app.store.database import Write
from app.store.tables import facts, site

GENERATED = "generated"
"""The fact that marks the demo's forum."""


def read_default_algorithm(connection: Connection) -> str:
    return connection.scalar(select(site.c.algorithm)) or DEFAULT_ALGORITHM


def set_default_algorithm(write: Write, algorithm: str) -> None:
    write.connection.execute(site.update().values(algorithm=algorithm))
    write.touched.access = True


def read_secret(connection: Connection) -> str:
    """Made with the database, and known only to those who can read it."""
    return str(connection.scalar(select(site.c.secret)))


def last_change(connection: Connection) -> int:
    return int(connection.execute(select(site.c.last_change)).scalar_one())


def read_fact(connection: Connection, name: str) -> Any:
    return connection.scalar(select(facts.c.value).where(facts.c.name == name))


def set_fact(write: Write, name: str, value: object) -> None:
    upsert(write.connection, facts, [{"name": name, "value": value}])
