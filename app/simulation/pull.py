"""Tables that draw whom a post moves, at a cost for each member moved and not for each edge.

An edge of weight w is hit a Poisson number of times with the mean −ln(1 − w), so at least once with the chance w.
A post's hits are then one Poisson count, and each lands by Walker's alias method.
"""

from typing import NamedTuple

import numpy as np

from app.arrays import Floats, Ints, Keys, Records, inner_kernel, long_kernel

CERTAIN = 25.0
"""The mean hits of an edge of weight 1, which is missed once in 10^11."""
MOST_HITS = 500
"""The mean of one round, so that e to minus it doesn't underflow."""

ROW = np.dtype([("start", np.int64), ("size", np.int32), ("rounds", np.int32), ("no_hit", np.float64)])
BIN = np.dtype([("share", np.float32), ("target", np.int32), ("alias", np.int32)])


class Pull(NamedTuple):
    rows: Records
    """By source."""
    bins: Records
    """One for each edge. A hit falls in any of its row's alike, and goes to `target` with the chance `share`."""


def build_pull(starts: Ints, targets: Keys, weights: Floats) -> Pull:
    pull = Pull(np.empty(len(starts) - 1, ROW), np.empty(len(targets), BIN))
    _fill(pull, starts, targets, -np.log(np.maximum(1 - weights, np.exp(-CERTAIN))))
    return pull


def pull_by_thread(chances: Floats) -> Pull:
    """From the chance that each thread moves each member."""
    threads, members = chances.shape
    everyone = np.tile(np.arange(members, dtype=np.int32), threads)
    return build_pull(members * np.arange(threads + 1), everyone, chances.ravel())


@inner_kernel
def target_at(pull: Pull, start: int, size: int, spot: float) -> int:
    """Whom a hit lands on, given a uniform number."""
    place = np.uint32(spot * size)
    bin_ = pull.bins[np.uint64(start + place)]
    return int(np.uint32(bin_.alias + (bin_.target - bin_.alias) * (spot * size - place < bin_.share)))


@long_kernel
def _fill(pull: Pull, starts: Ints, targets: Keys, hits: Floats) -> None:
    for source in range(len(pull.rows)):
        row, start, end = pull.rows[source], starts[source], starts[source + 1]
        total = hits[start:end].sum()
        row.start, row.size, row.rounds = start, end - start, 1 + total // MOST_HITS
        row.no_hit = np.exp(-total / row.rounds)
        if total:
            _level(pull.bins[start:end], targets[start:end], hits[start:end] * ((end - start) / total))


@long_kernel
def _level(bins: Records, targets: Keys, heights: Floats) -> None:
    """Vose's way: top up each low bin from a high one, until all are at the mean of 1."""
    waiting, low, high = np.empty(len(bins), np.int32), 0, len(bins)
    for place in range(len(bins)):
        bins[place].share, bins[place].target, bins[place].alias = 1.0, targets[place], targets[place]
        waiting[low] = waiting[high - 1] = place
        low, high = low + (heights[place] < 1), high - (heights[place] >= 1)
    # A giver that falls low is then the last of the low ones.
    for turn, taker in enumerate(waiting):
        if turn >= high or high == len(bins):
            break
        giver = waiting[high]
        bins[taker].share, bins[taker].alias = heights[taker], targets[giver]
        heights[giver] -= 1 - heights[taker]
        high += heights[giver] < 1
