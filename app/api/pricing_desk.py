"""Pricing inside an API process: the enrolled members at hand, and heavy work on a thread of its own."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from app.errors import BusyError, MissingError
from app.store.database import Database
from app.store.influencers import NOT_ENROLLED, read_influencers
from app.store.replica import Replica
from app.tisa.influencer import Influencer

MOST_WAITING = 16
# Audiences that come from the forum are read again when it changes, but in at most this share of the time.
READING_SHARE = 0.05

Result = TypeVar("Result")


class PricingDesk:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, "pricing")
        self._waiting = 0
        self._is_warm = False
        self._reading = asyncio.Lock()
        self._enrolled: dict[str, Influencer] = {}
        self._read_at_change, self._good_until = -1, 0.0

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    async def run(self, work: Callable[[], Result]) -> Result:
        """One at a time, so that sidebars keep the other cores."""
        if self._waiting >= MOST_WAITING:
            raise BusyError("Many large requests are waiting. Try again shortly.")
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        finally:
            self._waiting -= 1

    async def run_light(self, work: Callable[[], Result]) -> Result:
        """On the event loop, but for the first, which loads or compiles the kernels."""
        result = work() if self._is_warm else await self.run(work)
        self._is_warm = True
        return result

    async def enrolled(self, replica: Replica) -> dict[str, Influencer]:
        async with self._reading:
            has_moved = replica.activity_change > self._read_at_change and time.monotonic() > self._good_until
            if has_moved or replica.access_change > self._read_at_change:
                change, started = replica.change, time.monotonic()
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
