"""TEABIF (Song and others, 2006), the TABI paper's recommender baseline, as we read it from its outline.

Within a forum, count how often u came to a thread before v, and normalise each u's counts to a Markov
chain. A thread's score for v is the flow from its participants to v over a few damped steps.
"""

from typing import NamedTuple

import numpy as np

from app.arrays import Floats, Ints, Keys, kernel
from app.sidebar.activity import Activity

STEPS = 3
DAMPING = 0.5
THREADS = 5000
"""The chain is counted over the site's latest threads."""


class Chain(NamedTuple):
    """Each thread's participants in order, numbered from 1. Sums along a thread stand in for its pairs."""

    starts: Ints
    arrivals: Keys
    followers: Floats
    """By number: how many came after them, over all threads."""
    members: Keys
    """By number, less one."""


@kernel
def build_chain(activity: Activity, slots: Keys, threads: Keys) -> Chain:
    """Leaves each member's number in `slots`, for the caller to clear."""
    spans, participants = activity.participants
    room = 1
    for key in threads:
        room += spans[key].length
    starts, followers = np.zeros(len(threads) + 1, np.int64), np.zeros(room)
    arrivals, members = np.empty(room, np.int32), np.empty(room, np.int32)
    count, end = 0, 0
    for index, key in enumerate(threads):
        for entry in range(spans[key].start, spans[key].start + spans[key].length):
            member = participants[entry].member
            if activity.is_person[member]:
                if slots[member] == 0:
                    members[count] = member
                    slots[member] = count = count + 1
                arrivals[end] = slots[member]
                end += 1
        starts[index + 1] = end
        for position in range(starts[index], end):
            followers[arrivals[position]] += end - position - 1
    return Chain(starts, arrivals[:end], followers[: count + 1], members[:count])


@kernel
def flow(chain: Chain, ends: Floats, forwards: bool) -> Floats:
    """The flow from the members marked in `ends` to everyone, or backwards, from everyone to them."""
    starts, arrivals, followers, _ = chain
    total, current = np.zeros(len(ends)), ends
    for step in range(STEPS):
        following = np.zeros(len(ends))
        for thread in range(len(starts) - 1):
            carried = 0.0
            if forwards:
                for position in range(starts[thread], starts[thread + 1]):
                    member = arrivals[position]
                    following[member] += carried
                    carried += current[member] / max(followers[member], 1.0)
            else:
                for position in range(starts[thread + 1] - 1, starts[thread] - 1, -1):
                    member = arrivals[position]
                    following[member] += carried / max(followers[member], 1.0)
                    carried += current[member]
        for member in range(len(ends)):
            total[member] += DAMPING**step * following[member]
        current = following
    return total


@kernel
def flow_in_forum(activity: Activity, slots: Keys, member: int, recent: Keys, threads: Keys) -> Floats:
    """The score of each of `threads`, given the same forum's `recent` ones."""
    chain = build_chain(activity, slots, recent)
    target = np.zeros(len(chain.followers))
    target[slots[member]] = 1.0
    inflow = flow(chain, target, False)
    spans, participants = activity.participants
    scores = np.zeros(len(threads))
    for index, key in enumerate(threads):
        for entry in range(spans[key].start, spans[key].start + spans[key].length):
            scores[index] += inflow[slots[participants[entry].member]]
    for other in chain.members:
        slots[other] = 0
    return scores


def teabif_scores(activity: Activity, slots: Keys, member: int, threads: Keys) -> Floats:
    forums, recent = activity.threads["forum"], activity.by_recency[-THREADS:]
    start, length, _ = activity.own_posts.spans[member]
    scores = np.zeros(len(threads))
    # Nothing flows to a member in a forum where they never posted.
    for forum in np.unique(forums[activity.own_posts.items["thread"][start : start + length]]):
        inside = forums[threads] == forum
        scores[inside] = flow_in_forum(activity, slots, member, recent[forums[recent] == forum], threads[inside])
    return scores
