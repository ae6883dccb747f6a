"""Who may be offered a thread. Rankers see only what `eligible_threads` lets through."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from app.arrays import NO_KEYS, Flags, Keys, kernel
from app.ids import GUEST
from app.influence.history import DAY
from app.sidebar.activity import Activity
from app.sidebar.ledger import HORIZON, Workspace
from app.sidebar.state import ForumState, Marks

FRESH = 30 * DAY
NO_MARKS = Marks(NO_KEYS, np.empty(0))


class Viewer(NamedTuple):
    member: int
    readable: Flags
    """By forum."""
    excluded: Keys = NO_KEYS
    marks: Marks = NO_MARKS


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
    readable = state.is_public
    if groups:
        readable = readable.copy()
        readable[[key for group in groups for key in state.group_forums.get(group, ())]] = True
    if forums:
        asked_for = np.zeros_like(readable)
        asked_for[[state.forum_keys[id_] for id_ in forums if id_ in state.forum_keys]] = True
        readable = readable & asked_for
    excluded = np.array([state.threads.key_of(id_) for id_ in exclude], np.int32) if exclude else NO_KEYS
    member = state.members.key_of(user)
    return Viewer(member, readable, excluded, state.marks.get(member, NO_MARKS))


def unrestricted_viewer(forums: int) -> Viewer:
    """For the past, where members' groups are not known."""
    return Viewer(GUEST, np.ones(forums, np.bool_))


@kernel
def eligible_threads(
    activity: Activity, workspace: Workspace, viewer: Viewer, now: float, idle: IdleRange, limit: int
) -> Keys:
    """The `limit` most recently active threads that the viewer may be offered, latest first."""
    threads, order, readable, barred = activity.threads, activity.by_recency, viewer.readable, workspace.barred
    _bar(activity, barred, viewer, True)
    found = np.empty(min(limit, len(order)), np.int32)
    count = 0
    for position in range(len(order) - 1, -1, -1):
        key = order[position]
        thread = threads[key]
        if count == len(found) or now - thread.last_post_at > idle.up_to:
            break
        if now - thread.last_post_at > idle.over and thread.is_open and readable[thread.forum] and not barred[key]:
            found[count] = key
            count += 1
    _bar(activity, barred, viewer, False)
    return found[:count]


@kernel
def _bar(activity: Activity, barred: Flags, viewer: Viewer, value: bool) -> None:
    span, own_posts = activity.own_posts.spans[viewer.member], activity.own_posts.items
    for position in range(span.start, span.start + span.length):
        barred[own_posts[position].thread] = value
    for key in viewer.excluded:
        barred[key] = value
    for index, key in enumerate(viewer.marks.threads):
        if (
            key < min(len(barred), len(activity.threads))
            and viewer.marks.until[index] >= activity.threads[key].last_post_at
        ):
            barred[key] = value
