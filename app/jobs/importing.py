"""Tell what kind of source `threadlift import` was given, and read it in that kind's way."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from app.errors import UserError
from app.ingest.loading import import_posts, preview_import
from app.ingest.paths import read_path
from app.ingest.post_file import Reading
from app.ingest.report import Report
from app.ingest.sql.importing import DatabaseImport
from app.progress import Progress
from app.settings import Settings, site_address
from app.store.database import Database
from app.store.edits import mark_bots


@dataclass
class Import:
    source: str
    reading: Reading
    public: bool
    bots: Collection[str]
    preset: str | None
    query: str | None
    prefix: str | None
    site_url: str | None
    dry_run: bool

    def run(self, settings: Settings, progress: Progress) -> Report:
        scheme, is_address, _ = self.source.lower().partition("://")
        if is_address and scheme not in ("http", "https"):
            return self._from_database(settings, progress)
        if self.preset or self.query or self.prefix or self.site_url:
            raise UserError("--preset, --query, --prefix and --site-url are for a database URL.")
        return self._from_discourse(settings, progress) if is_address else self._from_path(settings, progress)

    def _from_path(self, settings: Settings, progress: Progress) -> Report:
        progress("Reading the file", 0)
        table = read_path(Path(self.source), self.reading)
        progress("Reading the file", 1)
        with Database(settings.database_url) as database:
            if self.dry_run:
                return preview_import(database, table, public=self.public)
            return import_posts(database, table, public=self.public, bots=self.bots, progress=progress)

    def _from_database(self, settings: Settings, progress: Progress) -> Report:
        if bool(self.preset) == bool(self.query):
            raise UserError("Give either --preset discourse, phpbb or flarum, or else --query 'SELECT …'.")
        if self.preset and (self.reading.columns or self.reading.date_format):
            raise UserError("A preset knows its columns, so it takes no --map or --date-format.")
        if self.query and (self.prefix or self.site_url):
            raise UserError("--prefix and --site-url are for a preset. A query can select a url column.")
        site = _address("--site-url", self.site_url) if self.site_url else ""
        with Database(settings.database_url) as database:
            importer = DatabaseImport(database, self.source, self.reading, self.public, self.bots, progress)
            if self.dry_run:
                return importer.preview(self.query, self.preset, self.prefix)
            return (
                importer.by_preset(self.preset, self.prefix, site)
                if self.preset
                else importer.by_query(str(self.query))
            )

    def _from_discourse(self, settings: Settings, progress: Progress) -> Report:
        from app.discourse import sync  # httpx is slow to import.

        if self.reading != Reading() or self.public:
            raise UserError("A Discourse site gives its own fields and permissions. Only --bot and --dry-run apply.")
        site = _address("SOURCE", self.source)
        with Database(settings.database_url) as database:
            if self.dry_run:
                return sync.preview(database, site, settings)
            with database.write() as write:
                mark_bots(write, self.bots)
            return sync.back_fill(database, site, settings, progress)


def _address(name: str, text: str) -> str:
    try:
        return site_address(text)
    except ValueError as error:
        raise UserError(f"{name}: {error}.") from None
