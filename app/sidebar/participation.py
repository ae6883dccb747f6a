"""Count posts and joins in the threads that a ledger holds."""

import numpy as np

from app.arrays import Floats, Ints, kernel
from app.influence.history import DAY
from app.sidebar.activity import Activity

POSTS, JOINS, POSTERS = range(3)


@kernel
def count_joins(activity: Activity, members: Ints, starts: Floats, ends: Floats) -> Floats:
    """Each member's joins from their start up to their end."""
    spans, own_posts = activity.own_posts
    counts = np.zeros(len(members))
    for index, member in enumerate(members):
        for position in range(spans[member].start + spans[member].length - 1, spans[member].start - 1, -1):
            post = own_posts[position]
            if post.at < starts[index]:
                break
            counts[index] += post.first and post.place > 0 and post.at < ends[index]
    return counts


@kernel
def count_by_day(activity: Activity, first_day: int, days: int) -> Ints:
    """People's POSTS, JOINS and POSTERS, by day since `first_day`."""
    spans, own_posts = activity.own_posts
    counts = np.zeros((3, days), np.int64)
    for member in np.flatnonzero(activity.is_person):
        previous = -1
        for position in range(spans[member].start + spans[member].length - 1, spans[member].start - 1, -1):
            post = own_posts[position]
            day = int(post.at // DAY) - first_day
            if day < 0:
                break
            if day < days:
                counts[POSTS, day] += 1
                counts[JOINS, day] += post.first and post.place > 0
                counts[POSTERS, day] += day != previous
                previous = day
    return counts


@kernel
def count_followed(activity: Activity, members: Ints, threads: Ints, moments: Floats, within: float) -> int:
    """How often a member joined the thread within that many seconds of the moment."""
    spans, own_posts = activity.own_posts
    count = 0
    for index, member in enumerate(members):
        for position in range(spans[member].start + spans[member].length - 1, spans[member].start - 1, -1):
            post = own_posts[position]
            if post.at < moments[index]:
                break
            if post.thread == threads[index] and post.first and post.place > 0:
                count += post.at <= moments[index] + within
    return count
