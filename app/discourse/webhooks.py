"""Apply Discourse's events.

They come late, twice and in any order, and nothing signed says which is newer. So an event may add what is new and
may restrict, while all that would loosen waits for the site's API to confirm it.
"""

import hmac
from typing import Any

from pydantic import BaseModel
from sqlalchemy import select

from app import clock
from app.discourse.link import read_link, update_link
from app.discourse.payloads import PRIVATE, Category, Number, Post, Topic, Word, gone, post_table, word_frame
from app.ingest.checks import check_words
from app.ingest.loading import store_batch
from app.store.database import Write
from app.store.edits import edit_member, erase_members
from app.store.holdings import held_posts, held_threads
from app.store.mirror import (
    EVERYONE,
    NOBODY,
    STATES,
    UNCONFIRMED,
    ForumWord,
    Readers,
    mirror_forums,
    mirror_threads,
    remove_posts,
    source_readers,
)
from app.store.notices import add_notices, has_notice
from app.store.tables import forums, posts, threads


class Named(BaseModel):
    id: Number
    name: str | None = None


SHAPES: dict[str, type[BaseModel]] = {"post": Post, "topic": Topic, "category": Category, "user": Named, "group": Named}
"""By the type of event, which is also the key of its body."""


def sign(secret: str, message: bytes) -> str:
    return hmac.new(secret.encode(), message, "sha256").hexdigest()


def is_signed(secret: str, message: bytes, signature: str) -> bool:
    return hmac.compare_digest(sign(secret, message).encode(), signature.encode())


class Receiver:
    def __init__(self, write: Write, configured_url: str | None) -> None:
        self._write, self._connection, self._link = write, write.connection, read_link(write.connection)
        self._site = configured_url or self._link.url or ""
        """Empty where no API can confirm anything."""

    def receive(self, event: str, payload: BaseModel | None) -> None:
        update_link(self._write, webhook_at=clock.now())
        match payload:
            case Post():
                self._post(event, payload)
            case Topic():
                self._topic(event, payload)
            case Category():
                self._category(event, payload)
            case Named() if event == "user_destroyed":
                erase_members(self._write, [str(payload.id)])
            case Named() if event == "user_anonymized":
                edit_member(self._write, str(payload.id), {"name": None})
            case Named() if event in ("group_updated", "group_destroyed"):
                self._group(payload.name if event == "group_destroyed" else None)

    def _post(self, event: str, post: Post) -> None:
        id_, thread = str(post.id), str(post.topic_id)
        if post.topic_archetype == PRIVATE:
            if self._held(thread):
                self._restrict(gone(thread))
        elif event == "post_destroyed" or not post.counts:
            if event != "post_created":
                remove_posts(self._write, [id_])
                add_notices(self._write, "post", [id_])
            if post.post_number == 1:  # Its topic goes with it.
                self._restrict(gone(thread) if event == "post_destroyed" else {"id": thread, "state": "hidden"})
        else:
            self._add(post)

    def _add(self, post: Post) -> None:
        id_, word, table = str(post.id), post.thread_word(None, self._site), post_table([post])
        held = self._held(str(post.topic_id))
        if held is None:
            mirror_threads(
                self._write, check_words(word_frame([{**word, "state": UNCONFIRMED if self._site else None}]))
            )
        if held is None or held["source_state"] != "open":
            add_notices(self._write, "thread", [str(post.topic_id)])
        if held and (word["forum"] not in (None, held["forum"]) or held["title"] is None):
            self._restrict({**word, "state": held["source_state"]})
        if self._connection.scalar(select(posts.c.id).where(posts.c.id == id_)) or has_notice(
            self._connection, "post", id_
        ):
            if (
                held_posts(self._connection, posts.c.id == id_).rows()
                != table.rows["post_id", "thread_id", "user_id"].rows()
            ):
                add_notices(self._write, "post", [id_])
        else:
            store_batch(self._write, table.rows, table.bots)

    def _topic(self, event: str, topic: Topic) -> None:
        # A private message leaves at most its number, in case it was once public and its posts are still to come.
        if topic.archetype != PRIVATE or event != "topic_created":
            is_gone = event == "topic_destroyed"
            self._restrict(gone(str(topic.id)) if is_gone else topic.word(self._site, self._link.about_topics))

    def _restrict(self, told: Word) -> None:
        """Take from an event's word on a thread all that is safe even if the event is stale."""
        word = dict(told)
        if held := self._held(str(word["id"])):
            states = [state for state in (word["state"], held["source_state"]) if state in STATES]
            if held["has_forum"] and word.get("forum") not in (None, held["forum"]):
                is_opening = self._is_public(word["forum"]) and not held["public"]
                # With no API to ask, a move out of a public forum is taken, since it can only narrow.
                is_taken = held["public"] and not self._site
                if not is_taken:
                    word["forum"] = None
                    # The thread is in one of two forums, and the one that we hold may be the wider.
                    states += [] if is_opening else ["hidden"]
            word["state"] = max(states, key=STATES.index, default=word["state"])
            if self._site and held["title"]:  # The old title may be what was taken back.
                word.update(title=None, url=None)
        mirror_threads(self._write, check_words(word_frame([word])))
        add_notices(self._write, "thread", [str(word["id"])])

    def _category(self, event: str, category: Category) -> None:
        id_, (name, readers) = str(category.id), category.word
        told = NOBODY if event == "category_destroyed" else readers or NOBODY
        mirror_forums(self._write, {id_: ForumWord(name, told & source_readers(self._connection).get(id_, EVERYONE))})
        add_notices(self._write, "forum", [id_])
        if about := category.about_topic:
            update_link(self._write, about_topics=sorted({*self._link.about_topics, about}))
            self._restrict({"id": str(about), "state": "hidden"})

    def _group(self, destroyed: str | None) -> None:
        """Permissions go by a group's name, which may have changed."""
        restricted = {id_: told.groups for id_, told in source_readers(self._connection).items() if told.groups}
        mirror_forums(
            self._write,
            {id_: ForumWord(None, Readers(False, groups - {destroyed})) for id_, groups in restricted.items()},
        )
        add_notices(self._write, "forum", restricted)

    def _held(self, thread: str) -> dict[str, Any] | None:
        return next(held_threads(self._connection, threads.c.id == thread).iter_rows(named=True), None)

    def _is_public(self, forum: str | None) -> bool:
        return bool(self._connection.scalar(select(forums.c.public).where(forums.c.id == forum)))
