"""Log the sidebars that were served, in batches and off the request path."""

import asyncio

import polars as pl

from app.store.database import UNAVAILABLE, Database
from app.store.engagement import IMPRESSION_SCHEMA, add_impressions, prune_engagement

# While the database is out of reach. Sidebars stop soon after, so this is seldom met.
MOST_WAITING = 1_000_000


Impression = tuple[int, str, str, str, bool, int | None, str, int]
"""A row of IMPRESSION_SCHEMA."""


class ImpressionLog:
    def __init__(self, database: Database, retention_days: float) -> None:
        self.waiting: list[Impression] = []
        self._database = database
        self._retention_days = retention_days

    async def flush(self) -> None:
        batch, self.waiting = self.waiting, []
        try:
            if batch:
                await asyncio.to_thread(self._store, batch)
        except UNAVAILABLE:
            self.waiting = (batch + self.waiting)[-MOST_WAITING:]
            raise

    async def prune(self) -> None:
        await asyncio.to_thread(prune_engagement, self._database, self._retention_days)

    def _store(self, batch: list[Impression]) -> None:
        rows = pl.DataFrame(list(zip(*batch, strict=True)), IMPRESSION_SCHEMA, orient="col")
        with self._database.write() as write:
            add_impressions(write, rows)
