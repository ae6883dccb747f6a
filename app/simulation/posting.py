"""The paper's Algorithm 3, which gives threads their first participants, and Algorithm 4, which counts the rest."""

from typing import NamedTuple

import numpy as np

from app.arrays import Floats, Ints, inner_kernel, long_kernel
from app.influence.graph import Adjacency
from app.simulation.cascade import EXISTING, NEVER, Schedule, Statuses, Worlds, mix, undo, unfold
from app.simulation.pull import Pull


class Group(NamedTuple):
    """Threads at the start of the sidebars' slot. Each array is by thread and member."""

    statuses: Statuses
    pending: Floats
    """The chance that a post which the member has yet to read will move them."""
    past: Pull
    """Draws from `pending`."""


@long_kernel
def first_participants(
    worlds: Worlds,
    key: int,
    schedule: Schedule,
    pull: Pull,
    edges: Adjacency,
    content: Floats,
    opening: Pull,
    threads: int,
) -> tuple[Statuses, Floats]:
    """Algorithm 3, as the `statuses` and `pending` of a group. `content` is w(τ, v), and `opening` draws from it.

    Who has read what is not drawn, since no allocation can see it. `pending` follows from the posts by Bayes' rule.
    """
    members = len(content)
    statuses, pending = np.zeros((threads, members), np.uint8), np.empty((threads, members))
    absences = schedule.absences[0, :, schedule.last]
    for thread in range(threads):
        world, status = mix(key, thread), statuses[thread]
        size = unfold(worlds, 0, world, schedule, pull, status, opening, 0)[0]
        posts = [
            (change.posts_at, change.member)
            for change in worlds.log[:size]
            if change.posts_at != NEVER and change.posts_at < change.posted
        ]
        undo(worlds, 0, size)
        unmoved, waiting = 1 - content, content * absences[1]
        for slot, source in sorted(posts):
            if status[source] == EXISTING:
                continue
            status[source] = EXISTING
            for edge in range(edges.starts[source], edges.starts[source + 1]):
                target, weight = edges.keys[edge], edges.weights[edge]
                ready = slot + (not schedule.same_slot or target < source)
                waiting[target] += unmoved[target] * weight * absences[ready]
                unmoved[target] *= 1 - weight
        for member in range(members):
            may_come = status[member] != EXISTING and waiting[member] > 0
            pending[thread, member] = waiting[member] / (waiting[member] + unmoved[member]) if may_come else 0.0
    return statuses, pending


@long_kernel
def new_participants(
    worlds: Worlds, key: int, schedule: Schedule, pull: Pull, past: Pull, allocations: Statuses, runs: Ints
) -> Ints:
    """Algorithm 4: the new participants of all threads, by allocation, in the runs with those numbers."""
    totals = np.zeros((len(runs), len(allocations)), np.int64)
    for thread in range(len(past.rows)):
        _run_thread(worlds, mix(key, thread), schedule, pull, past, allocations, thread, runs, totals)
    return totals


@inner_kernel
def _run_thread(
    worlds: Worlds,
    key: int,
    schedule: Schedule,
    pull: Pull,
    past: Pull,
    allocations: Statuses,
    thread: int,
    runs: Ints,
    totals: Ints,
) -> None:
    for row, run in enumerate(runs):
        world = mix(key, run)
        for allocation in range(len(allocations)):
            size, added = unfold(worlds, 0, world, schedule, pull, allocations[allocation, thread], past, thread)
            totals[row, allocation] += added
            undo(worlds, 0, size)
