"""The owner of an `Activity`'s arrays, which grows them as members, threads and posts arrive."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.arrays import Flags, Keys, Records, grown
from app.influence.history import DAY, NO_POSTS, Posts
from app.sidebar import activity
from app.sidebar.ragged import RaggedLists
from app.sidebar.terms import BUCKETS, TERMS_PER_THREAD, Terms

HORIZON = 365 * DAY
WEEK = 7 * DAY


class Workspace(NamedTuple):
    """Room for the kernels, which leave it zeroed. So only one thread at a time may rank."""

    barred: Flags
    """By thread."""
    slots: Keys
    """By member."""
    term_weights: NDArray[np.float32]


def held_since(now: float) -> float:
    """A ledger holds the threads with a post since then. It moves in steps, so that all processes agree on it."""
    return (now - HORIZON) // WEEK * WEEK


class Ledger:
    def __init__(self) -> None:
        self.workspace = Workspace(np.zeros(1, np.bool_), np.zeros(1, np.int32), np.zeros((BUCKETS, 2), np.float32))
        self._is_person: Flags = np.zeros(1, np.bool_)
        self._threads: Records = np.zeros(1, activity.THREAD)
        self._terms: Terms = np.zeros((1, TERMS_PER_THREAD), np.uint16)
        self._sort_ids: Records = np.zeros(1, f"S{activity.ID_BYTES}")
        self._order: Keys = np.zeros(1, np.int32)
        self._listed = 0
        self._participants = RaggedLists(activity.PARTICIPANT)
        self._own_posts = RaggedLists(activity.OWN_POST)
        self._publish()

    @property
    def newest_post_at(self) -> float:
        return float(self._threads["last_post_at"][self._order[self._listed - 1]]) if self._listed else 0.0

    def set_members(self, keys: Keys, is_person: Flags) -> None:
        count = keys.max(initial=0) + 1
        self._is_person = grown(self._is_person, count)
        self._is_person[keys] = is_person
        self._own_posts.extend_to(count)
        self.workspace = self.workspace._replace(slots=grown(self.workspace.slots, count))
        self._publish()

    def set_threads(
        self, keys: Keys, forums: Keys, terms: Terms, is_open: Flags | bool = True, sort_ids: list[bytes] | bytes = b""
    ) -> None:
        count = keys.max(initial=0) + 1
        self._threads, self._terms, self._sort_ids, self._order = (
            grown(array, count) for array in (self._threads, self._terms, self._sort_ids, self._order)
        )
        self._threads["forum"][keys], self._threads["is_open"][keys] = forums, is_open
        self._terms[keys], self._sort_ids[keys] = terms, sort_ids
        self._participants.extend_to(count)
        self.workspace = self.workspace._replace(barred=grown(self.workspace.barred, count))
        self._publish()

    def set_posts(self, threads: Keys, posts: Posts) -> None:
        """Give these threads exactly these posts."""
        threads = np.unique(threads)
        posts = posts.take(activity.missing_posts(self.activity, threads, posts))
        self.reserve(posts)
        activity.add_posts(self.activity, posts)
        self._relist(threads)

    def drop_threads_before(self, since: float) -> None:
        """Those whose last post is earlier."""
        last_post_at, order = self._threads["last_post_at"], self.activity.by_recency
        self.set_posts(order[: bisect_left(order, since, key=last_post_at.item)], NO_POSTS)

    def reserve(self, posts: Posts) -> None:
        self._participants.reserve(posts.thread[posts.first])
        self._own_posts.reserve(posts.member[posts.member != 0])
        self._publish()

    def append(self, posts: Posts) -> None:
        """Add posts for which room is reserved, and which are later than all that their threads have."""
        activity.add_posts(self.activity, posts)
        self._relist(np.unique(posts.thread))

    def _relist(self, threads: Keys) -> None:
        best_first = np.lexsort((self._sort_ids[threads], -self._threads["last_post_at"][threads]))
        id_bytes = self._sort_ids.view(np.uint8).reshape(-1, activity.ID_BYTES)
        self._listed = activity.relist(self._threads, id_bytes, self._order, self._listed, threads[best_first])
        self._publish()

    def _publish(self) -> None:
        participants, own_posts, order = self._participants.view, self._own_posts.view, self._order[: self._listed]
        self.activity = activity.Activity(self._threads, participants, own_posts, self._is_person, self._terms, order)


def ledger_of(posts: Posts, is_person: Flags, thread_forum: Keys, terms: Terms | None = None) -> Ledger:
    """One that holds these posts, and knows every member and thread."""
    ledger = Ledger()
    ledger.set_members(np.arange(len(is_person), dtype=np.int32), is_person)
    terms = np.zeros((1, TERMS_PER_THREAD), np.uint16) if terms is None else terms
    ledger.set_threads(np.arange(len(thread_forum), dtype=np.int32), thread_forum, terms)
    ledger.reserve(posts)
    ledger.append(posts)
    return ledger


def whole_threads(posts: Posts, since: float) -> Posts:
    """The posts of the threads that have one since then."""
    active = np.zeros(posts.thread.max(initial=0) + 1, np.bool_)
    active[posts.thread[posts.at >= since]] = True
    return posts.take(active[posts.thread])
