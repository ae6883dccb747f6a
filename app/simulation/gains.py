"""What one more member's sidebar would add to a thread. RPA and the upper bound rest on this estimate."""

import numpy as np

from app.arrays import inner_kernel, long_kernel
from app.sidebar.selection import best_positions
from app.simulation.cascade import (
    EXISTING,
    NEVER,
    PLAIN,
    SHOWN,
    Schedule,
    Statuses,
    Worlds,
    influence,
    mix,
    spread,
    undo,
    unfold,
    uniform,
)
from app.simulation.posting import Group
from app.simulation.pull import Pull


@long_kernel
def allocate_rpa(worlds: Worlds, key: int, schedule: Schedule, pull: Pull, group: Group, size: int) -> Statuses:
    """Algorithm 1. `worlds` has the same number of samples for each thread."""
    statuses = group.statuses.copy()
    threads, members = statuses.shape
    samples = worlds.times.shape[1] // threads
    scores = np.empty(threads)
    for thread in range(threads):
        _sample(worlds, thread * samples, samples, key, schedule, pull, statuses[thread], group.past, thread)
    for member in range(members):
        for thread in range(threads):
            pending = group.pending[thread, member]
            gain = _gain(worlds, thread * samples, samples, key, schedule, pull, statuses[thread], member, pending)
            # The highest of these are a draw without replacement in proportion to gain^(m − 1), which would underflow.
            gumbel = -np.log(-np.log(uniform(mix(mix(key, -1 - member), thread))))
            scores[thread] = (threads - 1) * np.log(max(gain, 1e-300)) + gumbel
            if statuses[thread, member] == EXISTING:
                scores[thread] = -1e300
        for thread in best_positions(scores, size):
            if statuses[thread, member] == PLAIN:
                _show(worlds, thread * samples, samples, key, schedule, pull, statuses[thread], member)
    return statuses


@long_kernel
def greatest_lift(worlds: Worlds, key: int, schedule: Schedule, pull: Pull, group: Group, size: int) -> float:
    """The sum of each member's best gains, as if nobody else had a sidebar. Under `next_slot`, none can add more."""
    threads, members = group.statuses.shape
    samples = worlds.times.shape[1]
    gains = np.empty((members, threads))
    for thread in range(threads):
        statuses, pending = group.statuses[thread], group.pending[thread]
        worlds.times.view(np.uint8)[:] = NEVER
        _sample(worlds, 0, samples, key, schedule, pull, statuses, group.past, thread)
        for member in range(members):
            gains[member, thread] = _gain(worlds, 0, samples, key, schedule, pull, statuses, member, pending[member])
    total = 0.0
    for member in range(members):
        for thread in best_positions(gains[member], size):
            total += gains[member, thread]
    return total


@inner_kernel
def _sample(
    worlds: Worlds,
    start: int,
    samples: int,
    key: int,
    schedule: Schedule,
    pull: Pull,
    statuses: Statuses,
    past: Pull,
    thread: int,
) -> None:
    """All threads get the same worlds, so that noise doesn't decide between them."""
    for sample in range(samples):
        unfold(worlds, start + sample, mix(key, sample), schedule, pull, statuses, past, thread)


@inner_kernel
def _gain(
    worlds: Worlds,
    start: int,
    samples: int,
    key: int,
    schedule: Schedule,
    pull: Pull,
    statuses: Statuses,
    member: int,
    pending: float,
) -> float:
    """A sidebar matters only to a member who is moved by its slot. Most seldom are, so each sample assumes it."""
    total, before = 0.0, schedule.first - 1
    for sample in range(samples if statuses[member] == PLAIN else 0):
        column, world = start + sample, mix(key, sample)
        # Moved by an earlier post, which is `pending` likely, or else in this world by a post of the sidebars' slot.
        weight = pending + (worlds.times[member, column].ready == schedule.first)
        if weight:
            size = influence(worlds, column, world, schedule, member, PLAIN, before, 0)
            plain = spread(worlds, column, world, schedule, pull, statuses, 0, size)[0]
            size = influence(worlds, column, world, schedule, member, SHOWN, before, plain)
            size, added = spread(worlds, column, world, schedule, pull, statuses, plain, size)
            total += weight * added
            undo(worlds, column, size)
    return total / samples


@inner_kernel
def _show(
    worlds: Worlds, start: int, samples: int, key: int, schedule: Schedule, pull: Pull, statuses: Statuses, member: int
) -> None:
    statuses[member] = SHOWN
    for sample in range(samples):
        column, world = start + sample, mix(key, sample)
        ready = worlds.times[member, column].ready
        if ready <= schedule.first:
            size = influence(worlds, column, world, schedule, member, SHOWN, ready, 0)
            spread(worlds, column, world, schedule, pull, statuses, 0, size)
