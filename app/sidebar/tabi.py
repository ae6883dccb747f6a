"""Equation 2 of the TABI paper: the chance that v joins, times one plus the members that v would bring."""

import numpy as np

from app.arrays import Floats, Ints, Keys, kernel
from app.influence.graph import Adjacency, Graph, virtual_weight
from app.sidebar.activity import Activity

ALL_EDGES = 2**31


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
    activity: Activity, graph: Graph, slots: Keys, member: int, threads: Keys, chances: Floats, size: int, edges: int
) -> tuple[Ints, Floats]:
    """The positions and scores of the `size` best threads by chance × (1 + the members that v would bring).

    Ties go to the earlier position. Of each member's edges, only the strongest `edges` count.
    """
    starts, targets, weights = graph.outgoing
    members = len(starts) - 1
    low = starts[min(member, members)]
    followers = min(starts[min(member + 1, members)] - low, edges)
    for follower in range(followers):
        slots[targets[low + follower]] = follower + 1
    # What each follower is worth in a thread with no participants. Slot 0 takes everyone else.
    alone, worth = np.zeros(followers + 1), np.zeros(followers + 1)
    alone_forum, alone_total = -1, 0.0
    most = 1.0 + weights[low : low + followers].sum()

    size = min(size, len(threads))
    best, scores = np.zeros(size, np.int64), np.full(size, -1.0)
    spans, participants = activity.participants
    for position in _likeliest_first(chances, size):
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
        for entry in range(spans[key].start, spans[key].start + spans[key].length if followers else 0):
            participant = participants[entry].member
            worth[slots[participant]] = 0.0
            if participant < members and activity.is_person[participant]:
                for edge in range(starts[participant], min(starts[participant + 1], starts[participant] + edges)):
                    if slots[targets[edge]]:
                        worth[slots[targets[edge]]] *= 1.0 - weights[edge]
        _insert(best, scores, position, chances[position] * (1.0 + worth.sum()))
    for follower in range(followers):
        slots[targets[low + follower]] = 0
    return best, scores


@kernel
def best_positions(scores: Floats, size: int) -> Ints:
    """The positions of the `size` highest scores, best first. Ties go to the earlier position."""
    size = min(size, len(scores))
    best, highest = np.zeros(size, np.int64), np.full(size, -np.inf)
    for position in range(len(scores)):
        if scores[position] > highest[-1]:
            _insert(best, highest, position, scores[position])
    return best


@kernel
def _likeliest_first(chances: Floats, size: int) -> Ints:
    """Every position, the likeliest few first, so that their scores rule out most of the rest."""
    order = np.empty(len(chances), np.int64)
    taken = np.zeros(len(chances), np.bool_)
    for count, position in enumerate(best_positions(chances, size)):
        order[count], taken[position] = position, True
    count = size
    for position in range(len(chances)):
        if not taken[position]:
            order[count] = position
            count += 1
    return order


@kernel
def _insert(best: Ints, scores: Floats, position: int, score: float) -> None:
    slot = len(best)
    while slot and (score, -position) > (scores[slot - 1], -best[slot - 1]):
        slot -= 1
        if slot + 1 < len(best):
            best[slot + 1], scores[slot + 1] = best[slot], scores[slot]
    if slot < len(best):
        best[slot], scores[slot] = position, score
