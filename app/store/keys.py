"""API keys. Only a hash is stored; a key is 256 random bits, so the hash needs no stretching."""

import hashlib
import secrets
from typing import TypedDict

from sqlalchemy import Connection, select

from app import clock
from app.errors import UserError
from app.roles import Role
from app.store.database import Write
from app.store.tables import api_keys


class KeyListing(TypedDict):
    id: str
    role: str
    name: str | None
    created_at: str
    revoked_at: str | None


def digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def key_id(key: str) -> str:
    """The start of a key, which names it in lists and is no secret."""
    return "_".join(key.split("_")[:2])


def create_key(write: Write, role: Role, name: str | None = None) -> str:
    key = f"tl_{secrets.token_hex(5)}_{secrets.token_hex(32)}"
    values = {"id": key_id(key), "digest": digest(key), "role": role.value, "name": name, "created_at": clock.now()}
    write.connection.execute(api_keys.insert().values(values))
    write.touched.access = True
    return key


def revoke_key(write: Write, key_or_id: str) -> None:
    named = api_keys.c.id == key_id(key_or_id)
    if write.connection.scalar(select(api_keys.c.id).where(named)) is None:
        raise UserError(f"There is no key {key_id(key_or_id)!r}. `threadlift keys list` shows their ids.")
    write.connection.execute(
        api_keys.update().where(named, api_keys.c.revoked_at.is_(None)).values(revoked_at=clock.now())
    )
    write.touched.access = True


def list_keys(connection: Connection) -> list[KeyListing]:
    return [
        KeyListing(
            id=row.id,
            role=row.role,
            name=row.name,
            created_at=clock.to_iso(row.created_at),
            revoked_at=row.revoked_at and clock.to_iso(row.revoked_at),
        )
        for row in connection.execute(select(api_keys).order_by(api_keys.c.created_at))
    ]


def roles_by_digest(connection: Connection) -> dict[str, Role]:
    live = select(api_keys.c.digest, api_keys.c.role).where(api_keys.c.revoked_at.is_(None))
    return {row.digest: Role(row.role) for row in connection.execute(live)}
