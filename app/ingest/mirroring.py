"""Store what was read from the forum itself. Whatever a webhook has told of since the reading began is left alone."""

from collections.abc import Collection, Mapping

import polars as pl

from app import clock
from app.errors import UserError
from app.ingest.checks import check_words
from app.ingest.loading import store_batch
from app.ingest.report import Report
from app.ingest.table import Table
from app.store import mirror
from app.store.database import Write
from app.store.notices import Kind, noticed_after


def require_same_site(held: pl.DataFrame, found: pl.DataFrame) -> None:
    """`found` are the source's posts with the ids of the `held` sample. What a source lacks, we delete."""
    pairs = held.join(found, on=["post_id", "thread_id"])
    agreeing = pairs.filter((pl.col("created_at") - pl.col("created_at_right")).abs() <= clock.DAY)
    if len(agreeing) < len(held) / 4:
        raise UserError(
            "Nothing was imported: the stored posts came from another site, and this import would delete them. "
            "Give this site a database of its own, in another folder or with THREADLIFT_DATABASE_URL."
        )


class Mirror:
    def __init__(self, write: Write, report: Report, read_at_change: int) -> None:
        self._write, self._report, self._change = write, report, read_at_change

    def forums(self, words: Mapping[str, mirror.ForumWord]) -> None:
        newer = self._newer("forum")
        mirror.mirror_forums(self._write, {id_: word for id_, word in words.items() if id_ not in newer})

    def threads(self, words: pl.DataFrame) -> None:
        mirror.mirror_threads(self._write, check_words(words).filter(~pl.col("id").is_in(self._newer("thread"))))

    def posts(self, table: Table, *, presume_new: bool = False, restore: bool = True) -> None:
        """Their threads must have been told of."""
        rows = table.rows.filter(~pl.col("post_id").is_in(self._newer("post")))
        plan = store_batch(self._write, rows, table.bots, revise=True, restore=restore, presume_new=presume_new)
        self._report.take(table)
        self._report.count(plan)

    def remove_posts(self, ids: Collection[str]) -> None:
        self._report.revised += mirror.remove_posts(self._write, set(ids).difference(self._newer("post")))

    def _newer(self, kind: Kind) -> list[str]:
        return noticed_after(self._write.connection, kind, self._change)
