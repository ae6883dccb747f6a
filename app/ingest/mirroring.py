"""Store what was read from the forum itself. Whatever a webhook has told of since the reading began is left alone."""

from collections.abc import Collection, Mapping

import polars as pl

from app.ingest.checks import check_words
from app.ingest.loading import store_batch
from app.ingest.report import Report
from app.ingest.table import Table
from app.store import mirror
from app.store.database import Write
from app.store.notices import Kind, noticed_after


class Mirror:
    def __init__(self, write: Write, report: Report, read_at_change: int) -> None:
        self._write, self._report, self._change = write, report, read_at_change

    def forums(self, words: Mapping[str, mirror.ForumWord]) -> None:
        newer = self._newer("forum")
        mirror.mirror_forums(self._write, {id_: word for id_, word in words.items() if id_ not in newer})

    def threads(self, words: pl.DataFrame) -> None:
        mirror.mirror_threads(self._write, check_words(words).filter(~pl.col("id").is_in(self._newer("thread"))))

    def posts(self, table: Table, *, presume_new: bool = False) -> None:
        """Their threads must have been told of."""
        rows = table.rows.filter(~pl.col("post_id").is_in(self._newer("post")))
        plan = store_batch(self._write, rows, table.bots, revise=True, presume_new=presume_new)
        self._report.take(table)
        self._report.count(plan)

    def remove_posts(self, ids: Collection[str]) -> None:
        self._report.revised += mirror.remove_posts(self._write, set(ids).difference(self._newer("post")))

    def _newer(self, kind: Kind) -> list[str]:
        return noticed_after(self._write.connection, kind, self._change)
