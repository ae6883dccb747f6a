"""What a member's latest threads say of them. It is built anew for each request, so it is never stale."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.arrays import Keys, kernel
from app.sidebar.activity import Activity
from app.sidebar.ledger import Workspace

THREADS = 100
POSTS = 600
CO_PARTICIPANTS = 1500
PARTICIPANTS_PER_THREAD = 96
FORUM_BUCKETS = 512
MINUTE = 60.0

# The columns of `Profile.ties`, and the first two of `Workspace.term_weights`.
LASTING, RECENT, FOLLOWED, LIFT = range(4)


class Profile(NamedTuple):
    threads: Keys
    """Newest first."""
    weight: float
    """Their total weight, in which the older count less."""
    tied: Keys
    """The members who are in those threads. `Workspace.slots` has each one's row of `ties`; row 0 is a stranger's."""
    ties: NDArray[np.float32]
    forum_shares: NDArray[np.float32]
    starting_share: float
    usual_age: float
    """Like the next two, a mean of `squash` over the member's joins."""
    usual_place: float
    usual_idle: float
    last_join: int
    """Its position in `Activity.own_posts`, or -1."""


@kernel
def squash(value: float) -> float:
    """Nearly log2(1 + value), read off the number's bits. Negative values give 0."""
    return float(np.float32(1.0 + max(value, 0.0)).view(np.int32)) * 2.0**-23 - 127.0


@kernel
def open_profile(activity: Activity, workspace: Workspace, member: int) -> Profile:
    """Also fills in the workspace, until `close_profile`."""
    (spans, participants), (own_spans, own_posts) = activity.participants, activity.own_posts
    all_threads, terms, is_person = activity.threads, activity.terms, activity.is_person
    slots, term_weights = workspace.slots, workspace.term_weights
    threads = np.empty(THREADS, np.int32)
    tied = np.zeros(CO_PARTICIPANTS + PARTICIPANTS_PER_THREAD + 1, np.int32)
    ties = np.empty((len(tied), 4), np.float32)
    ties[0] = 0
    forum_shares = np.zeros(FORUM_BUCKETS, np.float32)
    count, tie_count, met, last_join = 0, 0, 0, -1
    total, joined, age, place, idle = 0.0, 0.0, 0.0, 0.0, 0.0

    end = own_spans[member].start + own_spans[member].length
    for position in range(end - 1, max(own_spans[member].start, end - POSTS) - 1, -1):
        post = own_posts[position]
        if not post.first:
            continue
        thread = all_threads[post.thread]
        lasting, recent = 1.0 / (1.0 + count / 30.0), 1.0 / ((1.0 + count) * np.sqrt(1.0 + count))
        total += lasting
        forum_shares[thread.forum % FORUM_BUCKETS] += lasting
        if post.place:
            last_join = max(last_join, position)
            joined += lasting
            age += lasting * squash((post.at - thread.started_at) / MINUTE)
            place += lasting * squash(post.place)
            idle += lasting * squash(post.idle / MINUTE)
        for column in range(terms.shape[1]):
            term = terms[post.thread, column]
            if term == 0:
                break
            term_weights[term, LASTING] += lasting
            term_weights[term, RECENT] += recent

        # Sharing a small thread is a closer tie than sharing a large one.
        span = spans[post.thread]
        closeness = 1.0 / np.sqrt(span.length)
        looked_at = min(span.length, PARTICIPANTS_PER_THREAD) if met < CO_PARTICIPANTS else 0
        met += looked_at
        for entry in range(span.start + span.length - looked_at, span.start + span.length):
            other = participants[entry].member
            slot = slots[other]
            if slot == 0:
                if other == member or not is_person[other]:
                    continue
                slot = slots[other] = tie_count = tie_count + 1
                tied[slot] = other
                ties[slot, LASTING] = ties[slot, RECENT] = ties[slot, FOLLOWED] = 0
            ties[slot, LASTING] += lasting * closeness
            ties[slot, RECENT] += recent * closeness
            ties[slot, FOLLOWED] += lasting * closeness * (participants[entry].at < post.at)
        threads[count] = post.thread
        count += 1
        if count == THREADS:
            break

    # A member who is everywhere says less about a thread.
    for slot in range(1, tie_count + 1):
        rareness = np.float32(1) / np.sqrt(np.float32(own_spans[tied[slot]].length + 5))
        ties[slot, LASTING] *= rareness
        ties[slot, RECENT] *= rareness
        ties[slot, LIFT] = ties[slot, LASTING] * rareness
    forum_shares *= np.float32(1.0 / (total + 1.0))
    per_join, starting_share = 1.0 / max(joined, 1e-9), (total - joined) / max(total, 1e-9)
    habits = (starting_share, age * per_join, place * per_join, idle * per_join)
    return Profile(threads[:count], total, tied[1 : tie_count + 1], ties, forum_shares, *habits, last_join)


@kernel
def close_profile(activity: Activity, workspace: Workspace, profile: Profile) -> None:
    slots, term_weights, terms = workspace.slots, workspace.term_weights, activity.terms
    for member in profile.tied:
        slots[member] = 0
    for key in profile.threads:
        for column in range(terms.shape[1]):
            term_weights[terms[key, column], LASTING] = term_weights[terms[key, column], RECENT] = 0
