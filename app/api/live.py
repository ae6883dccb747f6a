"""Keep this process's replica of the forum up to date, with all SQL off the event loop."""

import asyncio
import gc
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import numpy as np
from sqlalchemy import Connection

from app.api.annex import Annex
from app.api.impressions import ImpressionLog
from app.api.rates import RateLimit
from app.api.roster import Roster
from app.jobs.queue import Jobs
from app.settings import Settings
from app.sidebar.warming import warm_up
from app.store.database import UNAVAILABLE, WAIT_SECONDS, Database, LogGapError, UnavailableError, Write
from app.store.models import load_model
from app.store.replica import Replica
from app.store.site import GENERATED, read_fact
from app.tisa import quotes

POLL_SECONDS = 0.1
FLUSH_SECONDS = 0.5
PRUNE_SECONDS = 3600
# A process that can't learn what was hidden or revoked must stop serving.
STALE_SECONDS = 30

logger = logging.getLogger("threadlift")
Result = TypeVar("Result")


class Live:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database = database
        self.settings = settings
        self.impressions = ImpressionLog(database, settings.retention_days)
        self.jobs = Jobs(database)
        self.roster, self.annex = Roster(database), Annex()
        self.token_secret = settings.signing_secret
        self.member_rate = RateLimit(settings.member_rate_limit)
        self.advertiser_rate = RateLimit(settings.advertiser_rate_limit)
        self.rng = np.random.default_rng()
        with database.read() as connection:
            self.is_generated = bool(read_fact(connection, GENERATED))
        self.replica = Replica.load(database)
        warm_up(self.replica.state, self.rng)
        quotes.warm_up()
        # Or each full collection would walk the forum and every library, and hold up requests meanwhile.
        gc.freeze()
        self._synced_at = time.monotonic()
        self._syncing = asyncio.Lock()
        self._stopping = asyncio.Event()
        # Apart, so that writes which wait for a lock hold up no reading, and no reading holds up the replica.
        self._writer, self._follower = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    @property
    def is_current(self) -> bool:
        return time.monotonic() - self._synced_at < STALE_SECONDS

    async def write(self, change: Callable[[Write], Result]) -> Result:
        """Make a change in one transaction. The next request to this process sees it."""

        def transact(database: Database) -> Result:
            with database.write() as write:
                return change(write)

        return await self.change(transact)

    async def read(self, query: Callable[[Connection], Result]) -> Result:
        def run() -> Result:
            with self.database.read() as connection:
                return query(connection)

        async with self._deadline():
            return await asyncio.to_thread(run)

    async def change(self, work: Callable[[Database], Result]) -> Result:
        async with self._deadline():
            result = await asyncio.wrap_future(self._writer.submit(work, self.database))
        await self.sync()
        return result

    async def sync(self) -> None:
        """Take in every change that was committed before this call."""
        asked_at = time.monotonic()
        async with self._deadline(), self._syncing:
            if self._synced_at <= asked_at:
                await self._catch_up()

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        loops = asyncio.gather(
            self._repeat(self._follow, POLL_SECONDS),
            self._repeat(self._switch_model, POLL_SECONDS),
            self._repeat(self.impressions.flush, FLUSH_SECONDS),
            self._repeat(self.impressions.prune, PRUNE_SECONDS),
        )
        try:
            yield
        finally:
            # Not cancelled, which would leave a thread using the database after it is closed.
            self._stopping.set()
            await loops
            with suppress(*UNAVAILABLE):
                await self.impressions.flush()
            self._writer.shutdown()
            self._follower.shutdown()
            self.jobs.close()
            self.annex.close()

    async def _repeat(self, step: Callable[[], Awaitable[None]], seconds: float) -> None:
        failing = False
        while not self._stopping.is_set():
            try:
                await step()
                failing = False
            except Exception:
                if not failing:
                    logger.exception("Background work failed: %s", step.__name__)
                failing = True
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), seconds)

    @asynccontextmanager
    async def _deadline(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(WAIT_SECONDS[self.database.engine.name]):
                yield
        except TimeoutError:
            raise UnavailableError("The database hangs, or a writer has stalled with its lock.") from None

    async def _follow(self) -> None:
        while True:
            async with self._syncing:
                if await self._is_lost():
                    await self._load_afresh()
            if self._stopping.is_set() or not self.replica.has_backlog:
                return

    async def _is_lost(self) -> bool:
        """Try to catch up. The error must end here, since its traceback holds the replica."""
        try:
            await self._catch_up(with_backlog=self.replica.has_backlog)
        except LogGapError as error:
            logger.warning("Loading the forum afresh: %s", str(error))
            return True
        return False

    async def _catch_up(self, *, with_backlog: bool = False) -> None:
        started_at = time.monotonic()
        reading = self._follower.submit(self.replica.read_update, self.database, with_backlog=with_backlog)
        if update := await asyncio.wrap_future(reading):
            self.replica.apply(update)
        self.replica.tick()
        self._synced_at = started_at

    async def _load_afresh(self) -> None:
        """The old replica can't learn what was hidden, so it stops serving, and its memory goes to the new one."""
        self.replica, self.roster, self._synced_at = Replica(), Roster(self.database), -math.inf
        await asyncio.sleep(0)  # The loop holds the error until this step ends, and then a cycle does.
        gc.collect()
        self.replica = await asyncio.to_thread(Replica.load, self.database)
        await self._catch_up()
        logger.info("The forum is loaded")

    async def _switch_model(self) -> None:
        replica = self.replica
        if replica.needs_model:
            change = replica.position.change
            model = await asyncio.to_thread(load_model, self.database, replica.active_model)
            await self.sync()  # So that the state has every member whom the model names.
            replica.state.model, replica.model_read_at_change = model, change
