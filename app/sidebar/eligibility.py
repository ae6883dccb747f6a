"""Who may be offered a thread. Rankers see only what `eligible_threads` lets through."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from app.arrays import Flags, Keys, kernel
from app.influence.history import DAY, GUEST
from app.sidebar.activity import Activity
from app.sidebar.state import HORIZON, ForumState

FRESH = 30 * DAY


class Viewer(NamedTuple):
    member: int
    readable: Flags
    """By forum."""
    excluded: Keys


class IdleRange(NamedTuple):
    """Threads whose last post is more than `over` and at most `up_to` seconds before forum time."""

    over: float
    up_to: float


FRESH_THREADS = IdleRange(-np.inf, FRESH)
OLDER_THREADS = IdleRange(FRESH, HORIZON)


def find_viewer(
    state: ForumState,
    user: str,
    groups: Collection[str] = (),
    forums: Collection[str] = (),
    exclude: Collection[str] = (),
) -> Viewer:
    readable = np.zeros(max(state.forums, default=0) + 1, np.bool_)
    for forum in state.forums.values():
        allowed = forum.public or not forum.groups.isdisjoint(groups)
        readable[forum.key] = allowed and (not forums or forum.id in forums)
    excluded = [state.thread_keys[id_] for id_ in exclude if id_ in state.thread_keys]
    return Viewer(state.member_keys.get(user, GUEST), readable, np.array(excluded, np.int32))


@kernel
def eligible_threads(
    activity: Activity, barred: Flags, viewer: Viewer, now: float, idle: IdleRange, limit: int
) -> Keys:
    """The `limit` most recently active threads that the viewer may be offered, latest first."""
    _bar(activity, barred, viewer, True)
    found = np.empty(min(limit, len(activity.by_recency)), np.int32)
    count = 0
    for key in activity.by_recency[::-1]:
        thread = activity.threads[key]
        if count == len(found) or now - thread.last_post_at > idle.up_to:
            break
        if (
            now - thread.last_post_at > idle.over
            and thread.is_open
            and viewer.readable[thread.forum]
            and not barred[key]
        ):
            found[count] = key
            count += 1
    _bar(activity, barred, viewer, False)
    return found[:count]


@kernel
def _bar(activity: Activity, barred: Flags, viewer: Viewer, value: bool) -> None:
    span = activity.own_posts.spans[viewer.member]
    for post in activity.own_posts.items[span.start : span.start + span.length]:
        barred[post.thread] = value
    for key in viewer.excluded:
        barred[key] = value
