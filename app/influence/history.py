"""A forum's posts, as the arrays that learning and ranking start from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.arrays import NO_KEYS, Flags, Floats, Ints, Keys, group_order, long_kernel, offsets
from app.ids import GUEST

HOUR = 3600.0
DAY = 24 * HOUR

FEW_POSTS = 50_000
SHORTEST_WINDOW = 180 * DAY
FEWEST_WINDOW_POSTS = 50_000


class Posts(NamedTuple):
    """Posts in order of time and then of id."""

    thread: Keys
    member: Keys
    at: Floats
    """Seconds since 1970."""
    first: Flags
    """Whether this is its member's first post in its thread. Never true of a guest's."""

    def take(self, which: slice | Flags) -> "Posts":
        return Posts(self.thread[which], self.member[which], self.at[which], self.first[which])


NO_POSTS = Posts(NO_KEYS, NO_KEYS, np.empty(0), np.empty(0, np.bool_))


def mark_firsts(threads: Keys, members: Keys) -> Flags:
    """`Posts.first`, for posts in order."""
    if len(threads) < FEW_POSTS:  # Then arrays by thread and by member would be the larger part.
        threads, members = (
            np.unique(keys, return_inverse=True)[1].astype(np.int32) + (keys != 0) for keys in (threads, members)
        )
    return _mark_firsts(threads, members, group_order(threads, offsets(threads, 1)))


@long_kernel
def _mark_firsts(threads: Keys, members: Keys, by_thread: Ints) -> Flags:
    first = np.zeros(len(threads), np.bool_)
    last_thread = np.full(members.max() + 1 if len(members) else 0, -1, np.int32)
    for position in by_thread:
        member = members[position]
        first[position] = member != GUEST and last_thread[member] != threads[position]
        last_thread[member] = threads[position]
    return first


@dataclass(frozen=True)
class History:
    posts: Posts
    thread_forum: Keys
    is_person: Flags
    """By member. Guests, bots and those who opted out are activity in a thread, and no more."""

    def before(self, position: int) -> "History":
        return replace(self, posts=self.posts.take(slice(0, position)))

    @cached_property
    def openings(self) -> Ints:
        """By thread, the position of its first post, or the number of posts if it has none."""
        openings = np.full(len(self.thread_forum), len(self.posts.at))
        np.minimum.at(openings, self.posts.thread, np.arange(len(self.posts.at)))
        return openings

    def joins(self) -> Flags:
        """Which posts are a person's first in a thread that someone else has already posted in."""
        joins = self.posts.first & self.is_person[self.posts.member]
        joins[self.openings[self.openings < len(joins)]] = False
        return joins

    def window_start(self, days: float | None = None) -> float:
        """By default section 6.1's window, which holds 80% of members' life spans, widened for quiet forums."""
        if days is not None:
            return float(self.posts.at[-1] - days * DAY)
        posts = self.posts
        first, last = np.full(len(self.is_person), np.inf), np.full(len(self.is_person), -np.inf)
        np.minimum.at(first, posts.member, posts.at)
        np.maximum.at(last, posts.member, posts.at)
        life_spans = (last - first)[self.is_person & np.isfinite(first)]
        length = max(np.quantile(life_spans, 0.8) if len(life_spans) else 0.0, SHORTEST_WINDOW)
        return float(min(posts.at[-1] - length, posts.at[-FEWEST_WINDOW_POSTS:][0]))
