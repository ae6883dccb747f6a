"""Browsers that have signed in with a key. As with keys, only a hash is stored."""

import secrets

from sqlalchemy import Connection, select

from app import clock
from app.store.database import Write
from app.store.keys import digest
from app.store.tables import sessions

SESSION_SECONDS = 12 * 3600


def open_session(write: Write, key_digest: str) -> str:
    token, now = secrets.token_urlsafe(32), clock.now()
    write.connection.execute(sessions.delete().where(sessions.c.expires_at < now))
    values = {"digest": digest(token), "key_digest": key_digest, "expires_at": now + SESSION_SECONDS * clock.SECOND}
    write.connection.execute(sessions.insert().values(values))
    return token


def close_session(write: Write, token: str) -> None:
    write.connection.execute(sessions.delete().where(sessions.c.digest == digest(token)))


def session_key(connection: Connection, token: str) -> str | None:
    """The digest of the key that opened it."""
    current = (sessions.c.digest == digest(token), sessions.c.expires_at > clock.now())
    found: str | None = connection.scalar(select(sessions.c.key_digest).where(*current))
    return found
