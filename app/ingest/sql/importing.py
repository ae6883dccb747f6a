"""Bring the store into line with a forum's database. It is safe to interrupt, and to repeat."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass

import polars as pl
from sqlalchemy.exc import IntegrityError

from app.ingest.loading import BATCH, importing, named_forums
from app.ingest.mirroring import Mirror, require_same_site
from app.ingest.post_file import POSTS, Reading, interpret_posts
from app.ingest.report import Report
from app.ingest.sql.presets import PRESETS, Preset
from app.ingest.sql.source import Query, Source, open_source
from app.ingest.table import Table
from app.progress import Progress
from app.store.database import Database
from app.store.edits import erase_members
from app.store.forums import declare_public, forum_keys_of
from app.store.history import newest_post_at
from app.store.holdings import NUMBER, held_post_ids, held_poster_ids, held_threads, sample_posts
from app.store.mirror import NOBODY, UNCONFIRMED, ForumWord, source_readers
from app.store.posts import ORDERED_STATES, plan_posts
from app.store.site import last_change
from app.store.tables import threads

SAMPLE = 100
STATE_FIELDS = {"thread_state", "locked", "closed", "archived", "hidden", "visible"}


@dataclass
class DatabaseImport:
    database: Database
    address: str
    reading: Reading
    public: bool
    bots: Collection[str]
    progress: Progress

    def __post_init__(self) -> None:
        with self.database.read() as connection:
            self._read_at_change = last_change(connection)

    def by_preset(self, name: str, prefix: str | None, site_url: str) -> Report:
        """Permissions come first and then threads, so that no post shows a thread too soon."""
        with self.database.read() as connection:
            # Read before the source is, so that whatever is then missing there has truly gone.
            had_posts, had_forums = held_post_ids(connection), source_readers(connection)
            had_threads, had_posters = held_threads(connection, ~threads.c.deleted)["id"], held_poster_ids(connection)
        with open_source(self.address) as source, importing(self.database) as report:
            preset = self._open_preset(source, name, prefix)
            if not source.rows(preset.posts.limit(1)):
                report.require_usable()
            with self._mirror(report) as mirror:
                mirror.forums(dict.fromkeys(had_forums, ForumWord(None, NOBODY)) | preset.forums)
            named: set[str] = set()
            thread_ids, post_ids, user_ids = [], [], []
            self.progress("Importing threads", 0)
            for table in source.batches(preset.threads):
                words = preset.describe(table.rows).with_columns(url=site_url + pl.col("url"))
                with self._mirror(report) as mirror:
                    mirror.threads(words)
                named.update(words["forum"].drop_nulls().unique())
                thread_ids.append(words["id"])
            self.progress("Importing threads", 1)
            for ids in _missing(had_threads.filter(had_threads.str.contains(NUMBER)), thread_ids):
                with self._mirror(report) as mirror:
                    mirror.threads(pl.DataFrame({"id": ids, "state": "deleted"}))
            self._declare(named)
            for table in self._tables(source, preset.posts):
                table.bots += preset.bots
                self._store(table, report)
                post_ids.append(table.rows["post_id"])
                user_ids.append(table.rows["user_id"].drop_nulls().unique())
            for ids in _missing(had_posts, post_ids):
                with self._mirror(report) as mirror:
                    mirror.remove_posts(ids.to_list())
            if preset.members is not None:
                user_ids += [table.rows["id"] for table in source.batches(preset.members)]
                self._erase([id_ for ids in _missing(had_posters, user_ids) for id_ in ids], report)
        report.columns = {}
        return report

    def by_query(self, query: str) -> Report:
        """A thread's rows may be far apart, so what they say of it holds only once all are read.

        The query may ask only for what is new, so a missing row means nothing.
        """
        said, by_thread = [], (pl.col("thread_state").cast(ORDERED_STATES).max(), pl.col("forum").drop_nulls().first())
        with open_source(self.address) as source, importing(self.database) as report:
            for table in self._tables(source, query):
                said.append(table.rows.group_by("thread_id", maintain_order=True).agg(by_thread))
                table.rows = table.rows.with_columns(
                    pl.lit(None, pl.String).alias(name) for name in ("forum", "thread_state")
                )
                self._store(table, report, said[-1].select(id="thread_id", state=pl.lit(UNCONFIRMED)))
            if not said:
                with self.database.read() as connection:
                    report.may_be_empty = newest_post_at(connection) > 0
                return report
            report.require_usable()
            words = pl.concat(said).group_by("thread_id", maintain_order=True).agg(by_thread)
            state = pl.col("thread_state").cast(pl.String)
            state = state.fill_null("open") if STATE_FIELDS & report.columns.keys() else state
            for part in words.select("forum", id="thread_id", state=state).iter_slices(BATCH):
                with self._mirror(report) as mirror:
                    mirror.threads(part)
            self._declare(named_forums(words))
            with self.database.read() as connection:
                report.forum_keys = forum_keys_of(connection, words["thread_id"].to_list())
        return report

    def preview(self, query: str | None, preset: str | None, prefix: str | None) -> Report:
        report, post_ids = Report(), []
        with open_source(self.address) as source, self.database.read() as connection:
            for table in self._tables(source, query or self._open_preset(source, str(preset), prefix).posts):
                report.take(table)
                report.count(plan_posts(connection, table.rows, revise=True, restore=not query))
                post_ids.append(table.rows["post_id"])
            report.require_usable()
            report.revised += 0 if query else sum(map(len, _missing(held_post_ids(connection), post_ids)))
        return report

    def _open_preset(self, source: Source, name: str, prefix: str | None) -> Preset:
        preset = PRESETS[name](source, prefix)
        with self.database.read() as connection:
            held = sample_posts(connection, SAMPLE)
        numbers = held["post_id"].filter(held["post_id"].str.contains(NUMBER)).cast(pl.Int64).to_list()
        theirs = preset.posts.where(preset.posts.selected_columns.post_id.in_(numbers))
        found = [interpret_posts(table, self.reading).rows.select(held.columns) for table in source.batches(theirs)]
        require_same_site(held, pl.concat([held.clear(), *found]))
        return preset

    def _erase(self, ids: list[str], report: Report) -> None:
        if ids:
            with self.database.write() as write:
                erase_members(write, ids)
            self.database.scrub()
            report.source_notes.append(f"Members who were erased, since the forum has deleted them: {len(ids):,}.")

    def _tables(self, source: Source, query: Query | str) -> Iterator[Table]:
        """The next is read while the last is stored."""
        layout = POSTS.choosing(self.reading.columns) if isinstance(query, str) else None
        self.progress("Importing posts", 0)
        with closing(source.batches(query, layout)) as batches, ThreadPoolExecutor(1) as pool:
            coming = pool.submit(next, batches, None)
            while table := coming.result():
                coming = pool.submit(next, batches, None)
                table.bots += self.bots
                yield interpret_posts(table, self.reading)
        self.progress("Importing posts", 1)

    def _store(self, table: Table, report: Report, words: pl.DataFrame | None = None) -> None:
        def attempt(presume_new: bool) -> None:
            with self._mirror(report) as mirror:
                if words is not None:
                    mirror.threads(words)
                mirror.posts(table, presume_new=presume_new, restore=words is None or "deleted" in table.columns)

        try:
            attempt(presume_new=not report.duplicates)
        except IntegrityError:
            attempt(presume_new=False)

    def _declare(self, forums: Collection[str]) -> None:
        if self.public:
            with self.database.write() as write:
                declare_public(write, forums)

    @contextmanager
    def _mirror(self, report: Report) -> Iterator[Mirror]:
        with self.database.write() as write:
            yield Mirror(write, report, self._read_at_change)


def _missing(had: pl.Series, found: list[pl.Series]) -> Iterator[pl.Series]:
    missing = had.filter(~had.is_in(pl.concat(found).implode())) if len(had) else had
    return (missing.slice(offset, BATCH) for offset in range(0, len(missing), BATCH))
