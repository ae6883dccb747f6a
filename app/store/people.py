"""Find members, to show them to an admin."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, select

from app.store.bulk import among
from app.store.history import IS_PERSON
from app.store.tables import members, posts

PEOPLE = select(*members.c["key", "id", "name"])


class Person(NamedTuple):
    key: int
    id: str
    name: str | None

    @property
    def label(self) -> str:
        return self.name or self.id


def find_person(connection: Connection, id_or_name: str) -> Person | None:
    for column in (members.c.id, members.c.name):
        if row := connection.execute(PEOPLE.where(column == id_or_name).limit(1)).first():
            return Person(*row)
    return None


def read_people(connection: Connection, keys: Collection[int]) -> dict[int, Person]:
    found = connection.execute(PEOPLE.where(among(connection, members.c.key, keys), IS_PERSON))
    return {row.key: Person(*row) for row in found}


def latest_posters(connection: Connection, count: int = 8) -> list[Person]:
    newest = select(posts.c.member).where(~posts.c.deleted).order_by(posts.c.created_at.desc()).limit(20 * count)
    keys = list(dict.fromkeys(connection.scalars(newest)))
    people = read_people(connection, keys)
    return [people[key] for key in keys if key in people][:count]
