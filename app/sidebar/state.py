"""The forum as it is now: every thread with a post in the last year, whole."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from app.arrays import NO_KEYS, Flags, Keys, Records, grown
from app.influence.graph import NO_EDGES, Graph, build_graph
from app.influence.history import DAY, Posts
from app.sidebar import activity
from app.sidebar.ragged import RaggedLists

HORIZON = 365 * DAY


class Forum(NamedTuple):
    key: int
    id: str
    public: bool
    groups: frozenset[str]


class Card(NamedTuple):
    """What a sidebar shows of a thread."""

    id: str
    title: str | None
    url: str | None


@dataclass(frozen=True)
class Model:
    version: int | None
    graph: Graph


def id_order(ids: pl.Expr) -> pl.Expr:
    """Text that sorts as ids do: numbers by their value, the rest by their characters."""
    return pl.when(ids.str.contains(r"^[0-9]+$")).then(ids.str.zfill(24)).otherwise(ids)


class ForumState:
    def __init__(self) -> None:
        self.model = Model(None, build_graph(NO_EDGES))
        self.now = 0.0
        """Forum time, in seconds."""
        self.forums: dict[int, Forum] = {}
        self.member_keys: dict[str, int] = {}
        self.thread_keys: dict[str, int] = {}
        self.cards: dict[int, Card] = {}
        self.opted_out: set[int] = set()
        self.thread_marks: Flags = np.zeros(1, np.bool_)
        """Working space for the kernels, which leave it zeroed. So one thread at a time may rank."""
        self.member_slots: Keys = np.zeros(1, np.int32)
        """Likewise."""
        self._member_ids: list[str | None] = [None]
        self._is_person: Flags = np.zeros(1, np.bool_)
        self._threads: Records = np.zeros(1, activity.THREAD)
        self._sort_ids: Records = np.zeros(1, f"S{activity.ID_BYTES}")
        self._order: Keys = NO_KEYS
        self._listed = 0
        self._participants = RaggedLists(activity.PARTICIPANT)
        self._own_posts = RaggedLists(activity.OWN_POST)
        self._publish()

    @property
    def next_member(self) -> int:
        """The lowest key above every member's that the state holds."""
        return len(self._member_ids)

    def set_forums(self, forums: Iterable[Forum]) -> None:
        self.forums = {forum.key: forum for forum in forums}

    def set_members(self, members: pl.DataFrame) -> None:
        """Takes `key`, `id` (null once erased), `is_person` and `personalise`."""
        if members.is_empty():
            return
        keys = members["key"].to_numpy()
        count = int(keys.max()) + 1
        self._member_ids += [None] * (count - len(self._member_ids))
        for key, id_ in zip(keys.tolist(), members["id"].to_list(), strict=True):
            if id_ is not None:
                self.member_keys[id_] = key
            elif (erased := self._member_ids[key]) is not None:
                del self.member_keys[erased]
            self._member_ids[key] = id_
        self.opted_out.difference_update(keys.tolist())
        self.opted_out.update(members.filter(~pl.col("personalise"))["key"])
        self._is_person = grown(self._is_person, count)
        self._is_person[keys] = members["is_person"].to_numpy()
        self.member_slots = grown(self.member_slots, count)
        self._own_posts.extend_to(count)
        self._publish()

    def set_threads(self, threads: pl.DataFrame) -> None:
        """Takes `key`, `id`, `forum`, `title`, `url` and `is_open`."""
        if threads.is_empty():
            return
        keys, ids = threads["key"].to_list(), threads["id"].to_list()
        count = max(keys) + 1
        self.thread_keys.update(zip(ids, keys, strict=True))
        self.cards.update(zip(keys, map(Card, ids, threads["title"], threads["url"]), strict=True))
        self._threads = grown(self._threads, count)
        self._threads["forum"][keys] = threads["forum"].to_numpy()
        self._threads["is_open"][keys] = threads["is_open"].to_numpy()
        self._sort_ids = grown(self._sort_ids, count)
        self._sort_ids[keys] = threads.select(id_order(pl.col("id")).cast(pl.Binary)).to_series().to_list()
        self._order = grown(self._order, count)
        self.thread_marks = grown(self.thread_marks, count)
        self._participants.extend_to(count)
        self._publish()

    def set_posts(self, threads: Keys, posts: Posts) -> None:
        """Give these threads exactly these posts."""
        threads = np.unique(threads)
        posts = posts.take(activity.missing_posts(self.activity, threads, posts))
        self.reserve(posts)
        activity.add_posts(self.activity, posts)
        self._relist(threads)

    def reserve(self, posts: Posts) -> None:
        self._participants.reserve(posts.thread[posts.first])
        self._own_posts.reserve(posts.member[posts.member != 0])
        self._publish()

    def _relist(self, threads: Keys) -> None:
        best_first = np.lexsort((self._sort_ids[threads], -self._threads["last_post_at"][threads]))
        id_bytes = self._sort_ids.view(np.uint8).reshape(-1, activity.ID_BYTES)
        self._listed = activity.relist(self._threads, id_bytes, self._order, self._listed, threads[best_first])
        self._publish()

    def _publish(self) -> None:
        self.activity = activity.Activity(
            self._threads, self._participants.view, self._own_posts.view, self._is_person, self._order[: self._listed]
        )
