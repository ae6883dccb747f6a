"""The influence graph G_τ of the TABI paper's section 3."""

from typing import NamedTuple

import numpy as np

from app.arrays import NO_KEYS, Floats, Ints, Keys, group_order, kernel, offsets

VIRTUAL_USER = 0
"""τ, the source that stands for a thread's own content."""
EVERY_FORUM = 0


class Edges(NamedTuple):
    source: Keys
    target: Keys
    weight: Floats
    forum: Keys
    """Only the virtual user's edges belong to one forum."""


class Adjacency(NamedTuple):
    """Member m's entries are those from `starts[m]` up to `starts[m + 1]`."""

    starts: Ints
    keys: Keys
    weights: Floats


class Graph(NamedTuple):
    outgoing: Adjacency
    """Strongest first."""
    incoming: Adjacency
    virtual: Adjacency
    """w(τ, v), keyed by forum."""

    @property
    def members(self) -> int:
        return len(self.outgoing.starts) - 1

    def knows(self, member: int) -> bool:
        return member < self.members and any(side.starts[member] < side.starts[member + 1] for side in self)


NO_EDGES = Edges(NO_KEYS, NO_KEYS, np.empty(0), NO_KEYS)


def build_graph(edges: Edges, members: int = 1) -> Graph:
    members = max(members, edges.source.max(initial=0) + 1, edges.target.max(initial=0) + 1)
    # Equal weights are ordered too, so that the graph doesn't depend on the order of its rows.
    order = np.lexsort(((edges.source.astype(np.int64) << 32) + edges.target, -edges.weight))
    source, target, weight, forum = (column[order] for column in edges)
    real = source != VIRTUAL_USER

    def adjacency(rows: Keys, keys: Keys, weights: Floats) -> Adjacency:
        starts = offsets(rows, members)
        by_row = group_order(rows, starts)
        return Adjacency(starts, keys[by_row], weights[by_row])

    return Graph(
        outgoing=adjacency(source[real], target[real], weight[real]),
        incoming=adjacency(target[real], source[real], weight[real]),
        virtual=adjacency(target[~real], forum[~real], weight[~real]),
    )


@kernel
def virtual_weight(virtual: Adjacency, member: int, forum: int) -> float:
    """w(τ, member) in a forum."""
    weight = 0.0
    for entry in range(virtual.starts[member], virtual.starts[member + 1]):
        if virtual.keys[entry] == forum:
            return float(virtual.weights[entry])
        if virtual.keys[entry] == EVERY_FORUM:
            weight = virtual.weights[entry]
    return weight
