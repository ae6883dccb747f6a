"""Read one thing from the site, and make the store agree with it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import polars as pl
from sqlalchemy import select

from app import clock
from app.discourse.client import Client
from app.discourse.link import Link, read_link, update_link
from app.discourse.payloads import Category, Post, Topic, Word, gone, post_table, word_frame
from app.errors import UserError
from app.ingest.mirroring import Mirror
from app.ingest.report import Report
from app.sidebar.ledger import HORIZON
from app.store.database import Database, Write
from app.store.edits import erase_members
from app.store.history import newest_post_at
from app.store.holdings import NUMBER, held_posts, held_threads, newest_posts, numbered_between, threads_named
from app.store.mirror import NOBODY, UNCONFIRMED, ForumWord, source_readers
from app.store.notices import add_notices
from app.store.tables import forums, posts, threads

POSTS_PER_PAGE, TOPICS_PER_PAGE, POSTS_PER_CHUNK = 50, 30, 20
LISTED = ["open", "closed"]


class Page(NamedTuple):
    highest: int
    next_before: int
    """0 at the end."""


class Reader:
    def __init__(self, database: Database, client: Client, report: Report) -> None:
        self.database, self.report, self._client = database, report, client
        self.doubtful: set[str] = set()
        """Threads that were met in posts, could be offered, and are not known to be listed."""
        self._is_let_in = False

    @property
    def link(self) -> Link:
        with self.database.read() as connection:
            return read_link(connection)

    def list_categories(self) -> dict[str, Category | None]:
        """With those that we know and the site's list leaves out, as it does when it loads them lazily."""
        listed = self._client.get(list[Category], "/site.json", "categories")
        self._is_let_in = True
        with self.database.read() as connection:
            known = pl.Series(connection.scalars(select(forums.c.id)).all())
        return dict.fromkeys(known.filter(known.str.contains(NUMBER))) | {str(one.id): one for one in listed}

    def read_category(self, id_: str, listed: Category | None = None) -> None:
        # Only an admin is told a category's groups, so asking adds nothing without a key.
        asks = self._client.has_key or listed is None
        category = self._client.find(Category, f"/c/{id_}/show.json", "category") if asks else None
        category = category or listed
        self._require_access(category)
        with self._mirror() as (write, mirror):
            if category is None:
                mirror.forums({id_: ForumWord(None, NOBODY)} if id_ in source_readers(write.connection) else {})
                return
            mirror.forums({id_: category.word})
            if about := category.about_topic:
                update_link(write, about_topics=sorted({*read_link(write.connection).about_topics, about}))
                mirror.threads(word_frame([{"id": str(about), "state": "hidden", "forum": id_}]))

    def read_page(self, before: int | None) -> Page:
        """The posts below that id, or else the newest.

        Sites differ on whether `before` is included, so each page begins at the last one's lowest post.
        """
        with self.database.read() as connection:
            # Before we ask, or a post that a webhook brings meanwhile would look deleted.
            newest = held_posts(connection, newest_posts(0 if before else 4 * POSTS_PER_PAGE))
        page = self._client.get(list[Post], "/posts.json", "latest_posts", **({"before": before} if before else {}))
        ids = [post.id for post in page if before is None or post.id < before]
        with self._mirror() as (write, mirror):
            fills_pages = read_link(write.connection).fills_pages or (
                bool(ids) and max(ids) - min(ids) >= POSTS_PER_PAGE
            )
            update_link(write, fills_pages=fills_pages)
            lowest = min(ids) if ids else 1 if fills_pages or not before else max(before - POSTS_PER_PAGE + 1, 1)
            held = held_posts(write.connection, numbered_between(lowest, before - 1)) if before else newest
            covered = (
                held.filter(pl.col("id").cast(pl.Int64, strict=False) >= lowest) if ids or before else held.clear()
            )
            below = [post for post in page if post.id in ids]
            mirror.threads(word_frame(post.thread_word(UNCONFIRMED, self._client.url) for post in below if post.counts))
            self._store(write, mirror, below, covered)
            self._doubt(write, below)
        return Page(max(ids, default=0), lowest if lowest > 1 else 0)

    def read_latest_topics(self, ids: Collection[str] = ()) -> None:
        """These, at most TOPICS_PER_PAGE, or else the front page."""
        params = {"topic_ids": ",".join(ids)} if ids else {}
        listed = self._client.get(list[Topic], "/latest.json", "topic_list", "topics", **params)
        words = {str(topic.id): self._word(topic) for topic in listed}
        with self._mirror() as (write, mirror):
            held = held_threads(write.connection, threads_named(write.connection, [*ids, *words]))
            mirror.threads(word_frame(words.values()))
        were_out = set(held.filter(pl.col("source_state").is_in(["hidden", "deleted"]))["id"])
        # A thread that is back may lack its posts, and a list also leaves out what its reader has muted.
        are_back = {id_ for id_ in were_out & words.keys() if words[id_]["state"] in LISTED}
        for id_ in sorted(are_back | (set(ids) - words.keys() - (were_out - self.doubtful))):
            try:
                self.read_topic(id_)
            except UserError:
                # One topic that the site can't serve must not stop the rest. It is hidden until it can be read.
                with self._mirror() as (write, mirror):
                    mirror.threads(word_frame([{"id": id_, "state": "hidden"}]))
                    add_notices(write, "thread", [id_])
        self.doubtful.difference_update(ids, words)

    def read_topic(self, id_: str) -> None:
        with self.database.read() as connection:
            held = held_posts(connection, threads.c.id == id_)
        topic = self._client.find(Topic, f"/t/{id_}.json")
        self._require_access(topic)
        word = self._word(topic) if topic else gone(id_)
        with self._mirror() as (write, mirror):
            mirror.threads(word_frame([word]))
            if topic is None or word["state"] not in LISTED:
                return
            first, stream = topic.post_stream.posts, topic.post_stream.stream
            unread = {str(number) for number in stream or ()} - {str(post.id) for post in first}
            self._store(write, mirror, first, held.filter(~pl.col("id").is_in(unread)) if stream else held.clear())
        wanted = sorted(unread.difference(held["id"]), key=int)
        for start in range(0, len(wanted), POSTS_PER_CHUNK):
            chunk = {"post_ids[]": wanted[start : start + POSTS_PER_CHUNK]}
            more = self._client.find(list[Post], f"/t/{id_}/posts.json", "post_stream", "posts", **chunk)
            with self._mirror() as (write, mirror):
                self._store(write, mirror, more or [], held.clear())

    def read_post(self, id_: str) -> None:
        post = self._client.find(Post, f"/posts/{id_}.json")
        self._require_access(post)
        with self.database.read() as connection:
            held = held_posts(connection, posts.c.id == id_)
            is_known = post and len(held_threads(connection, threads.c.id == str(post.topic_id)))
        if post and post.counts and not is_known:
            # This reply doesn't say whether the post is in a private message.
            return self.read_topic(str(post.topic_id))
        with self._mirror() as (write, mirror):
            return self._store(write, mirror, [post] if post else [], held)

    def read_member(self, id_: str) -> None:
        """Erase one whom the site no longer has. It answers the same to a key that may not ask, so we test that."""
        is_missing = self._client.is_missing(f"/admin/users/{id_}.json")
        if is_missing and self._client.find(int, "/admin/users/-1.json", "id") is not None:
            with self.database.write() as write:
                erase_members(write, [id_])
            self.database.scrub()
            self.report.source_notes.append("A member was erased, since the site has deleted them.")

    def _store(self, write: Write, mirror: Mirror, found: list[Post], covered: pl.DataFrame) -> None:
        """`covered` are the stored posts that would be among those found, if they still stood."""
        table = post_table(found)
        mirror.posts(table)
        lost = covered.join(table.rows.select(id="post_id", author="user_id", stands=True), on="id", how="left")
        mirror.remove_posts(lost.filter(pl.col("stands").is_null())["id"].to_list())
        if self._client.has_key:
            orphaned = lost.filter(pl.col("author").is_null(), pl.col("user_id").str.contains(NUMBER))
            add_notices(write, "member", orphaned["user_id"])

    def _doubt(self, write: Write, found: list[Post]) -> None:
        since = newest_post_at(write.connection) - HORIZON * clock.SECOND
        recent = {str(post.topic_id) for post in found if post.counts and clock.to_micros(post.created_at) >= since}
        held = held_threads(write.connection, threads_named(write.connection, recent))
        self.doubtful.update(held.filter(~pl.col("source_state").is_in(LISTED).fill_null(False))["id"])

    def _word(self, topic: Topic) -> Word:
        return topic.word(self._client.url, self.link.about_topics)

    def _require_access(self, found: object) -> None:
        """A revoked key would make everything look deleted."""
        if found is None and not self._is_let_in:
            change = self._client.read_at_change
            self.list_categories()
            self._client.read_at_change = change

    @contextmanager
    def _mirror(self) -> Iterator[tuple[Write, Mirror]]:
        with self.database.write() as write:
            yield write, Mirror(write, self.report, self._client.read_at_change)
