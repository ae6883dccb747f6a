"""A forum's posts, as the arrays that learning and ranking start from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.arrays import Flags, Floats, Keys

HOUR = 3600.0
DAY = 24 * HOUR
GUEST = 0
"""The member key of a post with no author. No member has it."""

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


@dataclass(frozen=True)
class History:
    posts: Posts
    thread_forum: Keys
    is_person: Flags
    """By member. Guests, bots and those who opted out are activity in a thread, and no more."""

    def joins(self) -> Flags:
        """Which posts are a person's first in a thread that someone else has already posted in."""
        posts = self.posts
        opening = np.full(len(self.thread_forum), len(posts.at))
        np.minimum.at(opening, posts.thread, np.arange(len(posts.at)))
        joins = posts.first & self.is_person[posts.member]
        joins[opening[opening < len(joins)]] = False
        return joins

    def window_start(self) -> float:
        """Section 6.1's window, which holds 80% of members' life spans, widened for quiet forums."""
        posts = self.posts
        first, last = np.full(len(self.is_person), np.inf), np.full(len(self.is_person), -np.inf)
        np.minimum.at(first, posts.member, posts.at)
        np.maximum.at(last, posts.member, posts.at)
        life_spans = (last - first)[self.is_person & np.isfinite(first)]
        length = max(np.quantile(life_spans, 0.8) if len(life_spans) else 0.0, SHORTEST_WINDOW)
        return float(min(posts.at[-1] - length, posts.at[-FEWEST_WINDOW_POSTS:][0]))
