"""Pick the highest scores. Ties go to the earlier position."""

import numpy as np

from app.arrays import Floats, Ints, kernel


@kernel
def best_positions(scores: Floats, size: int) -> Ints:
    """The positions of the `size` highest scores, best first."""
    size = min(size, len(scores))
    best, highest = np.zeros(size, np.int64), np.full(size, -np.inf)
    for position in range(len(scores)):
        if scores[position] > highest[-1]:
            insert_best(best, highest, position, scores[position])
    return best


@kernel
def likeliest_first(chances: Floats, size: int) -> Ints:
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
def insert_best(best: Ints, scores: Floats, position: int, score: float) -> None:
    slot = len(best)
    while slot and (score, -position) > (scores[slot - 1], -best[slot - 1]):
        slot -= 1
        if slot + 1 < len(best):
            best[slot + 1], scores[slot + 1] = best[slot], scores[slot]
    if slot < len(best):
        best[slot], scores[slot] = position, score
