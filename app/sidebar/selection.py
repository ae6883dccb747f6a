"""Pick the highest scores. Ties go to the earlier position."""

import numpy as np

from app.arrays import Floats, Ints, inner_kernel, kernel

# 128 levels to a doubling, from 2^−20 to 2^4.
LOWEST_LEVEL, LEVELS = (127 - 20) * 128, 24 * 128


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
def some_best_positions(scores: Floats, size: int) -> Ints:
    """The positions of `size` positive scores that are the highest to within 1%, in their own order."""
    levels, counts = np.empty(len(scores), np.int32), np.zeros(LEVELS, np.int32)
    for position in range(len(scores)):
        # A float's bits rise with its logarithm.
        leading_bits = int(np.float32(scores[position]).view(np.int32)) >> 16
        levels[position] = min(max(leading_bits - LOWEST_LEVEL, 0), LEVELS - 1)
    for level in levels:
        counts[level] += 1
    cut, spare = levels.max(), size
    while counts[cut] < spare:
        cut, spare = cut - 1, spare - counts[cut]
    best, count = np.empty(size + 1, np.int64), 0
    for position, level in enumerate(levels):
        at_cut = (level == cut) & (spare > 0)
        best[count], count, spare = position, count + (at_cut | (level > cut)), spare - at_cut
    return best[:size]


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


@inner_kernel
def insert_best(best: Ints, scores: Floats, position: int, score: float) -> None:
    slot = len(best)
    while slot and (score, -position) > (scores[slot - 1], -best[slot - 1]):
        slot -= 1
        if slot + 1 < len(best):
            best[slot + 1], scores[slot + 1] = best[slot], scores[slot]
    if slot < len(best):
        best[slot], scores[slot] = position, score
