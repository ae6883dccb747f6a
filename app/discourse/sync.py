"""Back-fill a site, confirm what its webhooks tell of, and repair what they missed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl
from sqlalchemy import Connection

from app import clock
from app.discourse.client import Client
from app.discourse.link import read_link, site_url, update_link
from app.discourse.payloads import Category, Post, post_table
from app.discourse.reader import TOPICS_PER_PAGE, Reader
from app.errors import UserError
from app.ingest.loading import importing
from app.ingest.mirroring import require_same_site
from app.ingest.report import Report
from app.progress import Progress, silent
from app.settings import Settings
from app.sidebar.eligibility import FRESH
from app.sidebar.ledger import HORIZON
from app.store.database import Database
from app.store.history import newest_post_at
from app.store.holdings import NUMBER, active_since, held_threads, sample_posts
from app.store.mirror import UNCONFIRMED
from app.store.notices import add_notices, open_notices, settle_notice
from app.store.posts import plan_posts

# What one repair reads, beyond what is new and the threads of the last 30 days.
NEWEST_PAGES, SWEPT_PAGES, OLDER_THREADS = 20, 100, 600


def back_fill(database: Database, url: str, settings: Settings, progress: Progress) -> Report:
    """One sweep through every post, newest first. It carries on where an interrupted one stopped."""
    _check_site(database, url, settings)
    with database.write() as write:
        link = read_link(write.connection)
        update_link(write, url=url, had_key=link.had_key or bool(settings.discourse_api_key), imported_at=clock.now())
        if link.sweeps >= link.sweeps_wanted:
            update_link(write, cursor=None, sweeps_wanted=link.sweeps + 1)
    with importing(database) as report, _reading(database, settings, report) as reader:
        _read_permissions(reader, progress)
        reader.read_latest_topics()
        if reader.link.cursor:
            _read_new_posts(reader, 0)
        while (link := reader.link).sweeps < link.sweeps_wanted:
            progress("Importing posts", 1 - link.cursor / link.newest_post if link.cursor else 0)
            _sweep(reader, 4 if link.cursor else 1)
        progress("Importing posts", 1)
        fresh, older = _threads_on_offer(reader, unconfirmed_only=link.sweeps == 1)
        _check_threads(reader, [*fresh["id"], *older["id"]], progress)
        _confirm(reader)
    if not settings.discourse_api_key:
        report.source_notes.append("With no THREADLIFT_DISCOURSE_API_KEY, only what a visitor can see was read.")
    return report


def preview(database: Database, url: str, settings: Settings) -> Report:
    _check_site(database, url, settings)
    report = Report(source_notes=["Only the newest page of posts was read."])
    with Client(url, settings, None) as client, database.read() as connection:
        table = post_table(client.get(list[Post], "/posts.json", "latest_posts"))
        report.take(table)
        report.count(plan_posts(connection, table.rows, revise=True))
    return report


def repair(database: Database, settings: Settings, progress: Progress = silent) -> dict[str, Any]:
    """Check all permissions, recent threads and new posts, and the next stretch of the older ones."""
    with _reading(database, settings, Report()) as reader:
        _read_permissions(reader, progress)
        fresh, older = _threads_on_offer(reader)
        stretch = older.filter(pl.col("key") > reader.link.thread_cursor).head(OLDER_THREADS)
        _check_threads(reader, [*fresh["id"], *stretch["id"]], progress)
        with database.write() as write:
            update_link(write, thread_cursor=stretch["key"][-1] if len(stretch) == OLDER_THREADS else 0)
        if _read_new_posts(reader, NEWEST_PAGES):
            for page in range(0, SWEPT_PAGES, 4):
                progress("Checking posts", page / SWEPT_PAGES)
                if not _sweep(reader, 4):
                    break
        _confirm(reader)
    return {
        "posts_added": reader.report.accepted,
        "posts_revised": reader.report.revised,
        "threads_checked": len(fresh) + len(stretch),
    }


def confirm_notices(database: Database, settings: Settings) -> None:
    with database.read() as connection:
        if not (open_notices(connection, 1) and site_url(connection, settings)):
            return
    with _reading(database, settings, Report()) as reader:
        _confirm(reader)


def connected_site(connection: Connection, settings: Settings) -> str:
    url = site_url(connection, settings)
    if url is None:
        raise UserError("No Discourse site is connected. `threadlift import https://forum.example` connects one.")
    if read_link(connection).had_key and not settings.discourse_api_key:
        raise UserError("Set THREADLIFT_DISCOURSE_API_KEY here too. Without it, restricted threads would look deleted.")
    return url


def _check_site(database: Database, url: str, settings: Settings) -> None:
    with database.read() as connection:
        connected, is_first = site_url(connection, settings), read_link(connection).url is None
        held = sample_posts(connection, 4)
    if connected not in (None, url):
        raise UserError(
            f"This database follows {connected}, and two sites' ids would clash. Use a new database or, "
            "if the site has moved, set THREADLIFT_DISCOURSE_URL to its new address."
        )
    with Client(url, settings, None) as client:
        client.get(list[Category], "/site.json", "categories")
        if is_first:
            ids = held["post_id"].filter(held["post_id"].str.contains(NUMBER))
            require_same_site(
                held, post_table(filter(None, (client.find(Post, f"/posts/{id_}.json") for id_ in ids))).rows
            )


@contextmanager
def _reading(database: Database, settings: Settings, report: Report) -> Iterator[Reader]:
    with database.read() as connection:
        url = connected_site(connection, settings)
    with Client(url, settings, database) as client:
        yield Reader(database, client, report)


def _read_permissions(reader: Reader, progress: Progress) -> None:
    categories = reader.list_categories()
    for done, (id_, listed) in enumerate(categories.items(), 1):
        reader.read_category(id_, listed)
        progress("Reading permissions", done / len(categories))


def _read_new_posts(reader: Reader, least_pages: int) -> bool:
    """Down to the newest that was listed before. Returns whether older posts remain."""
    known, page = reader.link.newest_post, reader.read_page(None)
    highest, pages = page.highest, 1
    while page.next_before and (pages < least_pages or page.next_before > known > 0):
        page, pages = reader.read_page(page.next_before), pages + 1
    _check_threads(reader, reader.doubtful)
    with reader.database.write() as write:
        update_link(write, newest_post=max(highest, known))
    return bool(page.next_before)


def _sweep(reader: Reader, pages: int) -> bool:
    """Go on through all posts. Returns whether any remain."""
    for _ in range(pages):
        before = reader.link.cursor
        page = reader.read_page(before)
        with reader.database.write() as write:
            link = read_link(write.connection)
            if link.cursor == before:  # Or another process has come further.
                sweeps, newest = link.sweeps + (not page.next_before), link.newest_post or page.highest
                update_link(write, cursor=page.next_before or None, sweeps=sweeps, newest_post=newest)
        if not page.next_before:
            break
    _check_threads(reader, reader.doubtful)
    return bool(page.next_before)


def _threads_on_offer(reader: Reader, *, unconfirmed_only: bool = False) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Those of the last 30 days, and the rest of the last year."""
    with reader.database.read() as connection:
        newest = newest_post_at(connection)
        fresh, year = (
            held_threads(connection, active_since(newest - int(idle) * clock.SECOND))
            .filter(
                pl.col("id").str.contains(NUMBER),
                pl.col("source_state").eq_missing(UNCONFIRMED) | (not unconfirmed_only),
            )
            .sort("key")
            for idle in (FRESH, HORIZON)
        )
    return fresh, year.join(fresh, on="key", how="anti", maintain_order="left")


def _check_threads(reader: Reader, ids: Iterable[str], progress: Progress = silent) -> None:
    listed = list(ids)
    for start in range(0, len(listed), TOPICS_PER_PAGE):
        progress("Checking threads", start / len(listed))
        reader.read_latest_topics(listed[start : start + TOPICS_PER_PAGE])


def _confirm(reader: Reader) -> None:
    read: dict[str, Callable[[str], None]] = {
        "post": reader.read_post,
        "thread": reader.read_topic,
        "forum": reader.read_category,
        "member": reader.read_member,
    }
    while True:
        with reader.database.read() as connection:
            waiting = open_notices(connection, 1)
        if not waiting:
            return
        kind, id_, change = waiting[0]
        try:
            read[kind](id_)
        except UserError:
            # To the back of the queue, so that one thread that the site can't serve holds up no other.
            with reader.database.write() as write:
                add_notices(write, kind, [id_])
            raise
        with reader.database.write() as write:
            settle_notice(write, kind, id_, change)
