"""Who has posted where and when, as arrays that follow new posts."""

from typing import NamedTuple

import numpy as np

from app.arrays import Flags, Keys, Records, inner_kernel, kernel, long_kernel
from app.influence.history import Posts
from app.sidebar.ragged import Ragged
from app.sidebar.terms import Terms

ID_BYTES = 32

# The second and third posts are counted from the last.
THREAD = np.dtype(
    [
        ("started_at", np.float64),
        ("last_post_at", np.float64),
        ("second_post_at", np.float64),
        ("third_post_at", np.float64),
        ("checksum", np.int64),
        ("forum", np.int32),
        ("posts", np.int32),
        ("starter", np.int32),
        ("starter_posts", np.int32),
        ("last_poster", np.int32),
        ("is_open", np.bool_),
        ("is_listed", np.bool_),
    ],
    align=True,
)
PARTICIPANT = np.dtype([("at", np.float64), ("member", np.int32)], align=True)
OWN_POST = np.dtype(
    [("at", np.float64), ("thread", np.int32), ("place", np.int32), ("idle", np.float32), ("first", np.bool_)],
    align=True,
)
"""`place` is the number of posts before it in its thread, and `idle` the seconds since the last of them."""


class Activity(NamedTuple):
    threads: Records
    participants: Ragged
    """By thread, in the order in which they came."""
    own_posts: Ragged
    """By member, oldest first."""
    is_person: Flags
    terms: Terms
    by_recency: Keys
    """The threads that have posts. The one that ranks first, by last post and then by id, is last."""


@long_kernel
def add_posts(activity: Activity, posts: Posts) -> None:
    """Append posts, in order of time and then of thread, to their threads. The lists must have room for them."""
    participants, own_posts = activity.participants, activity.own_posts
    late = []
    for index in range(len(posts.at)):
        key, member, at = posts.thread[index], posts.member[index], posts.at[index]
        thread = activity.threads[key]
        if thread.posts == 0:
            thread.started_at = thread.last_post_at = thread.second_post_at = at
            thread.starter, thread.starter_posts = member, 0
        if posts.first[index]:
            span = participants.spans[key]
            entry = participants.items[span.start + span.length]
            entry.at, entry.member = at, member
            span.length += 1
        if member:
            span = own_posts.spans[member]
            slot = span.start + span.length
            if span.length and (own_posts.items[slot - 1].at, own_posts.items[slot - 1].thread) > (at, key):
                late.append((member, span.length))
            post = own_posts.items[slot]
            post.at, post.thread, post.place = at, key, thread.posts
            post.idle, post.first = at - thread.last_post_at, posts.first[index]
            span.length += 1
        thread.third_post_at, thread.second_post_at = thread.second_post_at, thread.last_post_at
        thread.last_post_at, thread.last_poster = at, member
        thread.starter_posts += member == thread.starter
        thread.checksum = _fold(thread.checksum, member, at)
        thread.posts += 1
    for member, length in late:
        span = own_posts.spans[member]
        own = own_posts.items[span.start : span.start + span.length]
        _merge(own, length, own[length:].copy())


@long_kernel
def missing_posts(activity: Activity, threads: Keys, posts: Posts) -> Flags:
    """Which of `posts`, all that the sorted `threads` now have, are still to be added.

    A thread whose past has changed, by a deletion, a move or a late post, is emptied first.
    """
    slots = np.searchsorted(threads, posts.thread)
    seen, checksums = np.zeros(len(threads), np.int64), np.zeros(len(threads), np.int64)
    missing = np.empty(len(slots), np.bool_)
    for index, slot in enumerate(slots):
        missing[index] = seen[slot] >= activity.threads[threads[slot]].posts
        if not missing[index]:
            checksums[slot] = _fold(checksums[slot], posts.member[index], posts.at[index])
            seen[slot] += 1
    changed = [
        key
        for slot, key in enumerate(threads)
        if (seen[slot], checksums[slot]) != (activity.threads[key].posts, activity.threads[key].checksum)
    ]
    _empty_threads(activity, changed)
    for index, key in enumerate(posts.thread):
        missing[index] |= activity.threads[key].posts == 0
    return missing


@inner_kernel
def relist(threads: Records, ids: Records, order: Keys, length: int, moved: Keys) -> int:
    """Put the `moved` threads, given best first, in their places in `order[:length]`. Returns its length."""
    listed, arriving = 0, 0
    for key in moved:
        listed += threads[key].is_listed
        arriving += threads[key].posts > 0
        threads[key].is_listed = False

    # Busy threads are near the end, so little is shifted.
    gap = length
    while listed:
        gap -= 1
        listed -= not threads[order[gap]].is_listed
    for slot in range(gap, length):
        if threads[order[slot]].is_listed:
            order[gap] = order[slot]
            gap += 1

    length = slot = gap + arriving
    for key in moved:
        if threads[key].posts:
            while gap and _ranks_before(threads, ids, order[gap - 1], key):
                gap, slot = gap - 1, slot - 1
                order[slot] = order[gap]
            slot -= 1
            order[slot], threads[key].is_listed = key, True
    return length


@inner_kernel
def _ranks_before(threads: Records, ids: Records, one: int, other: int) -> bool:
    if threads[one].last_post_at != threads[other].last_post_at:
        return bool(threads[one].last_post_at > threads[other].last_post_at)
    for position in range(ID_BYTES):
        if ids[one, position] != ids[other, position]:
            return bool(ids[one, position] < ids[other, position])
    return one < other


@inner_kernel
def _merge(own: Records, length: int, arrived: Records) -> None:
    """Fill `own`, in order, from its own first `length` posts and those that have arrived."""
    for left in range(len(arrived), 0, -1):
        post = arrived[left - 1]
        while length and (own[length - 1].at, own[length - 1].thread) > (post.at, post.thread):
            length -= 1
            own[length + left] = own[length]
        own[length + left - 1] = post


@kernel
def _empty_threads(activity: Activity, keys: list[int]) -> None:
    threads, (spans, participants) = activity[:2]
    members, since = set(), np.inf
    for key in keys:
        for entry in participants[spans[key].start : spans[key].start + spans[key].length]:
            members.add(entry.member)
        since = min(since, threads[key].started_at)
        spans[key].length = threads[key].posts = threads[key].checksum = 0
    for member in members:
        _drop_posts_in_empty_threads(threads, activity.own_posts, member, since)


@inner_kernel
def _drop_posts_in_empty_threads(threads: Records, own_posts: Ragged, member: int, since: float) -> None:
    span, items = own_posts.spans[member], own_posts.items
    kept = end = span.start + span.length
    while kept > span.start and items[kept - 1].at >= since:
        kept -= 1
    for slot in range(kept, end):
        items[kept] = items[slot]
        kept += threads[items[slot].thread].posts > 0
    span.length = kept - span.start


@kernel
def _fold(checksum: int, member: int, at: float) -> int:
    return ((checksum ^ int(at * 1e6)) * 6364136223846793005 + member) * 2862933555777941757
