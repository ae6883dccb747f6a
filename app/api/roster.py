"""The enrolled members, at hand in an API process."""

import asyncio
import time

from app.errors import MissingError
from app.store.database import Database
from app.store.influencers import NOT_ENROLLED, read_influencers
from app.store.replica import Replica
from app.tisa.influencer import Influencer

# Audiences that come from the forum are read again when it changes, but in at most this share of the time.
READING_SHARE = 0.05


class Roster:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._reading = asyncio.Lock()
        self._enrolled: dict[str, Influencer] = {}
        self._read_at_change, self._good_until = -1, 0.0

    async def enrolled(self, replica: Replica) -> dict[str, Influencer]:
        async with self._reading:
            has_moved = replica.activity_change > self._read_at_change and time.monotonic() > self._good_until
            if has_moved or replica.access_change > self._read_at_change:
                change, started = replica.position.change, time.monotonic()
                self._enrolled = await asyncio.to_thread(self._read)
                self._read_at_change, self._good_until = change, started + (time.monotonic() - started) / READING_SHARE
            return self._enrolled

    async def find(self, replica: Replica, user: str | None) -> Influencer | None:
        if user is None:
            return None
        if found := (await self.enrolled(replica)).get(user):
            return found
        raise MissingError(NOT_ENROLLED)

    def _read(self) -> dict[str, Influencer]:
        with self._database.read() as connection:
            return read_influencers(connection)
