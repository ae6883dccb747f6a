"""One thread's future under the posting model, event by event.

A world is a number that fixes every coin: whom each member's post would influence, and how long each member
waits to visit. Its coins are hashes, so every allocation meets the same ones, in whatever order it asks.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.arrays import Floats, Ints, Keys, Records, inner_kernel

NEVER = 255
PLAIN, SHOWN, EXISTING = range(3)
Statuses = NDArray[np.uint8]
"""By member: whether their sidebar shows the thread, or they are in it already."""

# When a member could first read a post that moves them, and when they posted.
TIMES = np.dtype([("ready", np.uint8), ("posted", np.uint8)])
CHANGE = np.dtype([("member", np.int32), ("ready", np.uint8), ("posted", np.uint8), ("posts_at", np.uint8)], align=True)


class Pull(NamedTuple):
    """Edges by source. A run's `hazards` are the running sum of −ln(1 − w), so that we can skip to the next success."""

    starts: Ints
    targets: Keys
    hazards: Floats


class Schedule(NamedTuple):
    first: int
    last: int
    same_slot: bool
    absences: Floats
    """By status, slot a and slot b: the chance of no visit from a to b."""


class Worlds(NamedTuple):
    times: Records
    """By member and world."""
    log: Records
    """The old times of each change, to undo it. It is also the queue of posts whose readers are still to be drawn."""


def to_hazards(chances: Floats) -> Floats:
    # A certain edge is missed with the chance e^−40.
    return -np.log(np.maximum(1 - chances, np.exp(-40)))


def make_schedule(visits: Floats, boost: float, first: int, last: int, same_slot: bool) -> Schedule:
    stays = np.ones((3, last + 1))
    stays[[PLAIN, SHOWN], first:] = 1 - visits[first - 1 : last]
    stays[SHOWN, first : first + 1] = 1 - boost
    from_slot = np.arange(last + 2)[:, None] <= np.arange(last + 1)
    return Schedule(first, last, same_slot, np.where(from_slot, stays[:, None, :], 1).cumprod(axis=2))


def make_worlds(members: int, count: int, slots: int) -> Worlds:
    times = np.full((members, count, 2), NEVER, np.uint8).view(TIMES)[..., 0]
    return Worlds(np.ascontiguousarray(times), np.empty(members * (slots + 3), CHANGE))


@inner_kernel
def mix(key: int, number: int) -> int:
    """A new key from a key and a number, by SplitMix64."""
    bits = np.uint64(key) + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(bits ^ (bits >> np.uint64(31))))


@inner_kernel
def uniform(key: int) -> float:
    """Above 0 and below 1."""
    return ((key & (2**52 - 1)) + 0.5) * 2.0**-52


@inner_kernel
def next_success(hazards: Floats, low: int, high: int, passed: float, key: int) -> int:
    """The first edge from `low` on whose coin lands, or `high`. `passed` is the hazard before `low`."""
    if low == high:
        return high
    chance, left = uniform(key), hazards[high - 1] - passed
    if chance < 1 - left:  # Which spares most logarithms.
        return high
    goal = passed - np.log(chance)
    if goal >= hazards[high - 1]:
        return high
    size = high - low
    while size > 1:
        half = size >> 1
        low += half * (hazards[low + half - 1] <= goal)
        size -= half
    return low


@inner_kernel
def draw_moved(hazards: Floats, world: int, moved: Keys) -> int:
    """List the members whom the thread's earlier posts move, given their running hazards. Returns how many."""
    count, key = 0, mix(world, -2)
    member = next_success(hazards, 0, len(hazards), 0.0, key)
    while member < len(hazards):
        moved[count] = member
        count += 1
        member = next_success(hazards, member + 1, len(hazards), hazards[member], mix(key, member))
    return count


@inner_kernel
def influence(
    worlds: Worlds, column: int, world: int, schedule: Schedule, member: int, status: int, ready: int, size: int
) -> int:
    """A post that the member can read from slot `ready` moves them, at their next visit. Returns the log's size."""
    times, absences = worlds.times[member, column], schedule.absences
    patience = uniform(mix(world, 2 * member))
    posts_at = NEVER
    if patience >= absences[status, ready, schedule.last]:
        posts_at = ready
        while patience < absences[status, ready, posts_at]:
            posts_at += 1
    if posts_at >= times.posted and ready >= min(times.ready, schedule.first + 1):
        return size
    change = worlds.log[size]
    change.member, change.ready, change.posted, change.posts_at = member, times.ready, times.posted, posts_at
    times.ready, times.posted = min(ready, times.ready), min(posts_at, times.posted)
    return size + 1


@inner_kernel
def spread(
    worlds: Worlds, column: int, world: int, schedule: Schedule, pull: Pull, statuses: Statuses, done: int, size: int
) -> tuple[int, int]:
    """Follow the log's posts from `done` on. Returns the log's size, and how many participants those added."""
    starts, targets, hazards = pull
    added = 0
    while done < size:
        change = worlds.log[done]
        done += 1
        if change.posts_at >= change.posted:
            continue
        added += change.posted == NEVER
        source, slot, key = change.member, change.posts_at, mix(world, 2 * change.member + 1)
        end = starts[source + 1]
        edge = next_success(hazards, starts[source], end, 0.0, key)
        while edge < end:
            target = targets[edge]
            # Within a slot, members take their turns in order.
            ready = slot + (not schedule.same_slot or target < source)
            size = influence(worlds, column, world, schedule, target, statuses[target], ready, size)
            edge = next_success(hazards, edge + 1, end, hazards[edge], mix(key, edge))
    return size, added


@inner_kernel
def unfold(
    worlds: Worlds, column: int, world: int, schedule: Schedule, pull: Pull, statuses: Statuses, moved: Keys
) -> tuple[int, int]:
    """Like `spread`, from the members whom earlier posts have moved."""
    size = 0
    for member in moved:
        size = influence(worlds, column, world, schedule, member, statuses[member], schedule.first - 1, size)
    return spread(worlds, column, world, schedule, pull, statuses, 0, size)


@inner_kernel
def undo(worlds: Worlds, column: int, size: int) -> None:
    for entry in range(size - 1, -1, -1):
        change = worlds.log[entry]
        times = worlds.times[change.member, column]
        times.ready, times.posted = change.ready, change.posted
