"""Equation 2 of the TABI paper: the chance that v joins, times one plus the members that v would bring."""

import numpy as np

from app.arrays import Floats, Ints, Keys, kernel
from app.influence.graph import Adjacency, Graph, virtual_weight
from app.sidebar.activity import Activity
from app.sidebar.selection import insert_best, likeliest_first

NO_LIMIT = 2**31


@kernel
def rank_tabi(
    activity: Activity, graph: Graph, slots: Keys, member: int, threads: Keys, size: int
) -> tuple[Ints, Floats, Floats, Floats]:
    """The positions and scores of the best threads, and every thread's `peer_pull` and `content_pull`."""
    peers = peer_pull(activity, graph.incoming, slots, member, threads)
    content = content_pull(activity, graph.virtual, member, threads)
    chances = peers + content - peers * content
    best, scores = best_with_followers(activity, graph, slots, member, threads, chances, size, NO_LIMIT)
    return best, scores, peers, content


@kernel
def peer_pull(activity: Activity, incoming: Adjacency, slots: Keys, member: int, threads: Keys) -> Floats:
    """1 − ∏(1 − w(u, v)) over each thread's participants u, without τ."""
    low, high = incoming.starts[member], incoming.starts[member + 1]
    for edge in range(low, high):
        slots[incoming.keys[edge]] = edge + 1 if activity.is_person[incoming.keys[edge]] else 0
    spans, participants = activity.participants
    pull = np.empty(len(threads))
    for index, key in enumerate(threads):
        unmoved = 1.0
        for entry in range(spans[key].start, spans[key].start + spans[key].length):
            edge = slots[participants[entry].member]
            if edge:
                unmoved *= 1.0 - incoming.weights[edge - 1]
        pull[index] = 1.0 - unmoved
    for edge in range(low, high):
        slots[incoming.keys[edge]] = 0
    return pull


@kernel
def content_pull(activity: Activity, virtual: Adjacency, member: int, threads: Keys) -> Floats:
    """w(τ, v) for each thread."""
    pull = np.empty(len(threads))
    for index, key in enumerate(threads):
        pull[index] = virtual_weight(virtual, member, activity.threads[key].forum)
    return pull


@kernel
def best_with_followers(
    activity: Activity, graph: Graph, slots: Keys, member: int, threads: Keys, chances: Floats, size: int, limit: int
) -> tuple[Ints, Floats]:
    """The positions and scores of the `size` best threads by chance × (1 + the members that v would bring).

    Ties go to the earlier position. Only a member's `limit` strongest edges and a thread's `limit` latest
    participants count.
    """
    starts, targets, weights = graph.outgoing
    members = len(starts) - 1
    low = starts[min(member, members)]
    followers = min(starts[min(member + 1, members)] - low, limit)
    for follower in range(followers):
        slots[targets[low + follower]] = follower + 1
    # What each follower is worth in a thread with no participants. Slot 0 takes everyone else.
    alone, worth = np.zeros(followers + 1), np.zeros(followers + 1)
    alone_forum, alone_total = -1, 0.0
    most = 1.0 + weights[low : low + followers].sum()

    size = min(size, len(threads))
    best, scores = np.zeros(size, np.int64), np.full(size, -1.0)
    spans, participants = activity.participants
    for position in likeliest_first(chances, size):
        if chances[position] * most < scores[-1]:
            continue
        key = threads[position]
        if activity.threads[key].forum != alone_forum:
            alone_forum = activity.threads[key].forum
            for follower in range(followers):
                target = targets[low + follower]
                unmoved = 1.0 - virtual_weight(graph.virtual, target, alone_forum)
                alone[follower + 1] = weights[low + follower] * unmoved * activity.is_person[target]
            alone_total = alone.sum()
        if chances[position] * (1.0 + alone_total) < scores[-1]:
            continue
        for follower in range(followers + 1):
            worth[follower] = alone[follower]
        end = spans[key].start + spans[key].length
        for entry in range(max(spans[key].start, end - limit), end if followers else 0):
            participant = participants[entry].member
            worth[slots[participant]] = 0.0
            if participant < members and activity.is_person[participant]:
                for edge in range(starts[participant], min(starts[participant + 1], starts[participant] + limit)):
                    if slots[targets[edge]]:
                        worth[slots[targets[edge]]] *= 1.0 - weights[edge]
        insert_best(best, scores, position, chances[position] * (1.0 + worth.sum()))
    for follower in range(followers):
        slots[targets[low + follower]] = 0
    return best, scores
