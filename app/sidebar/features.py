"""What `tabi-live` knows of a member and a thread. Serving, training and replay all get it from here.

Times are in minutes, and counts and times pass through `squash`. The factors such as 100 only bring a
value into the range where that logarithm begins to bend.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from app.arrays import Keys, inner_kernel, kernel
from app.influence.history import DAY, HOUR
from app.sidebar.activity import Activity
from app.sidebar.ledger import Workspace
from app.sidebar.profile import (
    FOLLOWED,
    FORUM_BUCKETS,
    LASTING,
    LIFT,
    MINUTE,
    PARTICIPANTS_PER_THREAD,
    RECENT,
    Profile,
    close_profile,
    open_profile,
    squash,
)
from app.sidebar.selection import some_best_positions
from app.sidebar.terms import Rarity

LATEST = 112
CANDIDATES = 160
OWN_POSTS_COMPARED = 32
FRONT_PAGE = 20

Matrix = NDArray[np.float32]
"""A row for each feature and a column for each thread."""


class Feature(IntEnum):
    # The thread.
    IDLE = 0
    AGE = 1
    POSTS = 2
    PARTICIPANTS = 3
    SINCE_SECOND_POST = 4  # Counted from the last, like the next four.
    SINCE_THIRD_POST = 5
    SINCE_JOIN = 6
    SINCE_THIRD_JOIN = 7
    SINCE_EIGHTH_JOIN = 8
    WAIT_FOR_FIRST_JOIN = 9
    STARTER_POSTED_LAST = 10
    STARTER_POSTS = 11
    STARTER_ACTIVITY = 12
    STARTER_TENURE = 13
    LAST_POSTER_ACTIVITY = 14
    TITLE_LENGTH = 15
    # The member, and the site.
    ACTIVITY = 16
    SINCE_OWN_POST = 17
    SINCE_FOURTH_OWN_POST = 18
    STARTING_SHARE = 19
    USUAL_AGE = 20
    USUAL_PLACE = 21
    USUAL_IDLE = 22
    LAST_JOIN_AGE = 23
    LAST_JOIN_IDLE = 24
    FRONT_PAGE_IDLE = 25
    # The thread against the member's habits.
    OWN_POSTS_SINCE_START = 26  # How often they were here and passed it over.
    OWN_POSTS_SINCE_LAST_POST = 27
    UNUSUAL_AGE = 28
    UNUSUAL_PLACE = 29
    STARTED_AFTER_LAST_JOINED = 30  # These four follow a member who is working down a list.
    STARTED_BEFORE_LAST_JOINED = 31
    ACTIVE_AFTER_LAST_JOINED = 32
    ACTIVE_BEFORE_LAST_JOINED = 33
    FORUM_SHARE = 34
    IN_LAST_FORUM = 35
    TITLE_MATCH = 36
    RECENT_TITLE_MATCH = 37
    # The member's ties to its participants.
    TIES = 38
    RECENT_TIES = 39
    TIES_LIFT = 40
    CLOSEST_TIE = 41
    TIES_THIS_HOUR = 42
    TIES_THESE_DAYS = 43
    TIED_SHARE = 44
    STARTER_TIE = 45
    LAST_POSTER_TIE = 46
    FOLLOWED_STARTER = 47


FEATURES = len(Feature)


@kernel
def describe_candidates(
    activity: Activity, workspace: Workspace, rarity: Rarity, member: int, threads: Keys, now: float
) -> tuple[Keys, Matrix]:
    """The threads that are worth scoring, of those given latest first, and their features."""
    profile = open_profile(activity, workspace, member)
    if len(threads) > CANDIDATES:
        threads = _shortlist(activity, workspace, profile, threads)
    x = np.zeros((FEATURES, len(threads)), np.float32)
    _describe_threads(x, activity, threads, now)
    _describe_habits(x, activity, profile, member, threads, now)
    _describe_titles(x, activity, workspace, rarity, profile, threads)
    _describe_ties(x, activity, workspace, profile, threads, now)
    close_profile(activity, workspace, profile)
    return threads, x


@kernel
def _shortlist(activity: Activity, workspace: Workspace, profile: Profile, threads: Keys) -> Keys:
    """The latest threads, and of the rest those that are busy, in the member's forums, or started by their ties."""
    all_threads, slots, ties, forum_shares = activity.threads, workspace.slots, profile.ties, profile.forum_shares
    promise = np.empty(len(threads) - LATEST)
    for index in range(len(promise)):
        thread = all_threads[threads[LATEST + index]]
        tie = ties[slots[thread.starter], LASTING] + ties[slots[thread.last_poster], LASTING]
        interest = (0.05 + forum_shares[thread.forum % FORUM_BUCKETS]) * (1.0 + 10.0 * tie)
        promise[index] = interest * squash(thread.posts) / (LATEST + index)
    chosen = np.empty(CANDIDATES, np.int32)
    for index in range(LATEST):
        chosen[index] = threads[index]
    for index, position in enumerate(some_best_positions(promise, CANDIDATES - LATEST)):
        chosen[LATEST + index] = threads[LATEST + position]
    return chosen


@inner_kernel
def _describe_threads(x: Matrix, activity: Activity, threads: Keys, now: float) -> None:
    all_threads, (spans, participants), (own_spans, own_posts) = activity[:3]
    for index, key in enumerate(threads):
        thread, first, count = all_threads[key], spans[key].start, spans[key].length
        x[Feature.IDLE.value, index] = _minutes(now - thread.last_post_at)
        x[Feature.AGE.value, index] = _minutes(now - thread.started_at)
        x[Feature.POSTS.value, index] = squash(thread.posts)
        x[Feature.PARTICIPANTS.value, index] = squash(count)
        x[Feature.SINCE_SECOND_POST.value, index] = _minutes(now - thread.second_post_at)
        x[Feature.SINCE_THIRD_POST.value, index] = _minutes(now - thread.third_post_at)
        if count:
            x[Feature.SINCE_JOIN.value, index] = _minutes(now - participants[first + count - 1].at)
            x[Feature.SINCE_THIRD_JOIN.value, index] = _minutes(now - participants[first + max(count - 3, 0)].at)
            x[Feature.SINCE_EIGHTH_JOIN.value, index] = _minutes(now - participants[first + max(count - 8, 0)].at)
            x[Feature.WAIT_FOR_FIRST_JOIN.value, index] = _minutes(
                participants[first + (count > 1)].at - thread.started_at
            )
        x[Feature.STARTER_POSTED_LAST.value, index] = thread.starter == thread.last_poster
        x[Feature.STARTER_POSTS.value, index] = squash(thread.starter_posts)
        x[Feature.LAST_POSTER_ACTIVITY.value, index] = squash(own_spans[thread.last_poster].length)
        if thread.starter:
            starter = own_spans[thread.starter]
            x[Feature.STARTER_ACTIVITY.value, index] = squash(starter.length)
            x[Feature.STARTER_TENURE.value, index] = squash((thread.started_at - own_posts[starter.start].at) / HOUR)


@kernel
def _describe_habits(x: Matrix, activity: Activity, profile: Profile, member: int, threads: Keys, now: float) -> None:
    all_threads, order, (own_spans, own_posts) = activity.threads, activity.by_recency, activity.own_posts
    if len(order):
        _fill(x, Feature.FRONT_PAGE_IDLE, _minutes(now - all_threads[order[-min(FRONT_PAGE, len(order))]].last_post_at))
    count = own_spans[member].length
    if count == 0:
        return
    last = own_spans[member].start + count - 1
    _fill(x, Feature.ACTIVITY, squash(count))
    _fill(x, Feature.SINCE_OWN_POST, _minutes(now - own_posts[last].at))
    _fill(x, Feature.SINCE_FOURTH_OWN_POST, _minutes(now - own_posts[last - min(3, count - 1)].at))
    _fill(x, Feature.STARTING_SHARE, profile.starting_share)
    own_times = np.zeros(OWN_POSTS_COMPARED)
    for back in range(min(count, OWN_POSTS_COMPARED)):
        own_times[back] = own_posts[last - back].at
    last_forum, forum_shares = all_threads[own_posts[last].thread].forum, profile.forum_shares
    for index, key in enumerate(threads):
        thread = all_threads[key]
        since_start, since_last_post = 0, 0
        for back in range(OWN_POSTS_COMPARED):
            since_start += own_times[back] >= thread.started_at
            since_last_post += own_times[back] >= thread.last_post_at
        x[Feature.OWN_POSTS_SINCE_START.value, index] = squash(since_start)
        x[Feature.OWN_POSTS_SINCE_LAST_POST.value, index] = squash(since_last_post)
        x[Feature.FORUM_SHARE.value, index] = squash(10 * forum_shares[thread.forum % FORUM_BUCKETS])
        x[Feature.IN_LAST_FORUM.value, index] = thread.forum == last_forum
    if profile.last_join < 0:
        return

    join = own_posts[profile.last_join]
    joined_start, joined_activity = all_threads[join.thread].started_at, join.at - join.idle
    _fill(x, Feature.USUAL_AGE, profile.usual_age)
    _fill(x, Feature.USUAL_PLACE, profile.usual_place)
    _fill(x, Feature.USUAL_IDLE, profile.usual_idle)
    _fill(x, Feature.LAST_JOIN_AGE, _minutes(join.at - joined_start))
    _fill(x, Feature.LAST_JOIN_IDLE, _minutes(join.idle))
    for index, key in enumerate(threads):
        thread = all_threads[key]
        x[Feature.UNUSUAL_AGE.value, index] = abs(x[Feature.AGE.value, index] - profile.usual_age)
        x[Feature.UNUSUAL_PLACE.value, index] = abs(x[Feature.POSTS.value, index] - profile.usual_place)
        x[Feature.STARTED_AFTER_LAST_JOINED.value, index] = _minutes(thread.started_at - joined_start)
        x[Feature.STARTED_BEFORE_LAST_JOINED.value, index] = _minutes(joined_start - thread.started_at)
        x[Feature.ACTIVE_AFTER_LAST_JOINED.value, index] = _minutes(thread.last_post_at - joined_activity)
        x[Feature.ACTIVE_BEFORE_LAST_JOINED.value, index] = _minutes(joined_activity - thread.last_post_at)


@inner_kernel
def _describe_titles(
    x: Matrix, activity: Activity, workspace: Workspace, rarity: Rarity, profile: Profile, threads: Keys
) -> None:
    """TF-IDF between each title and those of the member's threads."""
    terms, term_weights = activity.terms, workspace.term_weights
    for index, key in enumerate(threads):
        length, norm, lasting, recent = 0, 1.0, 0.0, 0.0
        while length < terms.shape[1] and terms[key, length]:
            term = terms[key, length]
            weight = (rarity[term] / 64.0) ** 2
            length, norm = length + 1, norm + weight
            # Most are 0, but a test for that would be mispredicted too often.
            lasting += weight * weight * np.sqrt(term_weights[term, LASTING])
            recent += weight * weight * np.sqrt(term_weights[term, RECENT])
        x[Feature.TITLE_LENGTH.value, index] = squash(length)
        if lasting:
            x[Feature.TITLE_MATCH.value, index] = squash(10 * lasting / np.sqrt(norm * (profile.weight + 1)))
            x[Feature.RECENT_TITLE_MATCH.value, index] = squash(3 * recent / np.sqrt(norm))


@inner_kernel
def _describe_ties(
    x: Matrix, activity: Activity, workspace: Workspace, profile: Profile, threads: Keys, now: float
) -> None:
    all_threads, (spans, participants), slots, ties = (
        activity.threads,
        activity.participants,
        workspace.slots,
        profile.ties,
    )
    for index in range(len(threads) if len(profile.tied) else 0):
        thread, span = all_threads[threads[index]], spans[threads[index]]
        count = min(span.length, PARTICIPANTS_PER_THREAD)
        tied, lasting, recent, lift, closest, hour, days = 0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        for entry in range(span.start + span.length - count, span.start + span.length):
            slot = slots[participants[entry].member]
            if slot:
                ago = max(now - participants[entry].at, 0.0)
                tied += 1
                lasting += ties[slot, LASTING]
                recent += ties[slot, RECENT]
                lift += ties[slot, LIFT]
                closest = max(closest, ties[slot, LIFT])
                hour += ties[slot, LASTING] * (HOUR / 2) / (HOUR / 2 + ago)
                days += ties[slot, LASTING] * (2 * DAY) / (2 * DAY + ago)
        x[Feature.TIES.value, index] = squash(100 * lasting / np.sqrt((count + 1) * (profile.weight + 1)))
        x[Feature.RECENT_TIES.value, index] = squash(100 * recent)
        x[Feature.TIES_LIFT.value, index] = squash(300 * lift)
        x[Feature.CLOSEST_TIE.value, index] = squash(300 * closest)
        x[Feature.TIES_THIS_HOUR.value, index] = squash(300 * hour)
        x[Feature.TIES_THESE_DAYS.value, index] = squash(100 * days)
        x[Feature.TIED_SHARE.value, index] = squash(10 * tied / (count + 1))
        x[Feature.STARTER_TIE.value, index] = squash(100 * ties[slots[thread.starter], LASTING])
        x[Feature.LAST_POSTER_TIE.value, index] = squash(100 * ties[slots[thread.last_poster], LASTING])
        x[Feature.FOLLOWED_STARTER.value, index] = squash(10 * ties[slots[thread.starter], FOLLOWED])


@kernel
def _minutes(seconds: float) -> float:
    return squash(seconds * (1 / MINUTE))


@kernel
def _fill(x: Matrix, feature: Feature, value: float) -> None:
    for index in range(x.shape[1]):
        x[feature.value, index] = value
