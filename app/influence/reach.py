"""Whose posts draw the most others in."""

from typing import NamedTuple

import numpy as np

from app.arrays import Floats, Ints, long_kernel
from app.influence.graph import Graph


class Reach(NamedTuple):
    """By member."""

    followers: Ints
    direct: Floats
    """The expected members whom one post draws in."""
    total: Floats
    """With those whom they draw in. A member who is reached by two paths counts twice."""


@long_kernel
def measure_reach(graph: Graph) -> Reach:
    starts, targets, weights = graph.outgoing
    members = len(starts) - 1
    direct, total, back = np.zeros(members), np.zeros(members), np.zeros(members)
    for member in range(members):
        for edge in range(starts[member], starts[member + 1]):
            direct[member] += weights[edge]
    for member in range(members):
        for edge in range(graph.incoming.starts[member], graph.incoming.starts[member + 1]):
            back[graph.incoming.keys[edge]] = graph.incoming.weights[edge]
        for edge in range(starts[member], starts[member + 1]):
            total[member] += weights[edge] * (1 + direct[targets[edge]] - back[targets[edge]])
        for edge in range(graph.incoming.starts[member], graph.incoming.starts[member + 1]):
            back[graph.incoming.keys[edge]] = 0
    return Reach(starts[1:] - starts[:-1], direct, total)
