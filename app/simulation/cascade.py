"""One thread's future under the posting model, event by event.

A world is a number that fixes every coin: whom each member's post would influence, and how long each member
waits to visit. Its coins are hashes, so every allocation meets the same ones, in whatever order it asks.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.arrays import Floats, Records, inner_kernel
from app.simulation.pull import Pull, target_at

NEVER = 255
"""In place of a slot. Slots are bytes, so there are fewer."""
PLAIN, SHOWN, EXISTING = range(3)
Statuses = NDArray[np.uint8]
"""By member: whether their sidebar shows the thread, or they are in it already."""

# When a member could first read a post that moves them, if that is by the first slot; and when they posted.
TIMES = np.dtype([("ready", np.uint8), ("posted", np.uint8)])
CHANGE = np.dtype(
    [("member", np.uint32), ("ready", np.uint8), ("posted", np.uint8), ("posts_at", np.uint8)], align=True
)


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


def make_schedule(visits: Floats, boost: float, first: int, last: int, same_slot: bool) -> Schedule:
    stays = np.ones((3, last + 1))
    stays[[PLAIN, SHOWN], first:] = 1 - visits[first - 1 : last]
    stays[SHOWN, first : first + 1] = 1 - boost
    from_slot = np.arange(last + 2)[:, None] <= np.arange(last + 1)
    return Schedule(first, last, same_slot, np.where(from_slot, stays[:, None, :], 1).cumprod(axis=2))


def make_worlds(members: int, count: int, slots: int) -> Worlds:
    times = np.full((members, count, 2), NEVER, np.uint8).view(TIMES)[..., 0]
    # A member's posting can move earlier once for each slot, and their readiness twice. One more entry is scratch.
    return Worlds(np.ascontiguousarray(times), np.empty(members * (slots + 3) + 1, CHANGE))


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
def influence(
    worlds: Worlds, column: int, world: int, schedule: Schedule, member: int, status: int, ready: int, size: int
) -> int:
    """A post that the member can read from slot `ready` moves them, at their next visit. Returns the log's size."""
    times, absences = worlds.times[member, column], schedule.absences
    patience = uniform(mix(world, member))
    posts_at = NEVER
    if patience >= absences[status, ready, schedule.last]:
        posts_at = ready
        while patience < absences[status, ready, posts_at]:
            posts_at += 1
    ready = ready if ready <= schedule.first else NEVER
    # Written either way, since a branch on whether it is news would be mispredicted too often.
    is_news = (posts_at < times.posted) | (ready < times.ready)
    change = worlds.log[size]
    change.member, change.ready, change.posted, change.posts_at = member, times.ready, times.posted, posts_at
    times.ready, times.posted = min(ready, times.ready), min(posts_at, times.posted)
    return size + int(is_news)


@inner_kernel
def post(
    worlds: Worlds,
    column: int,
    world: int,
    schedule: Schedule,
    statuses: Statuses,
    pull: Pull,
    source: int,
    turn: int,
    slot: int,
    size: int,
) -> int:
    """Influence those whom a post moves. Within a slot, members take their turns in order. Returns the log's size."""
    # Draws are numbered apart from every other post's, and from those of members' visits.
    row, draw = pull.rows[source], (turn + 1) << 32
    for _ in range(row.rounds):
        # Knuth's way to count Poisson hits.
        product = uniform(mix(world, draw))
        while product > row.no_hit:
            draw += 2
            product *= uniform(mix(world, draw))  # First, so that the loop's branch is settled sooner.
            target = target_at(pull, row.start, row.size, uniform(mix(world, draw - 1)))
            ready = slot + (not schedule.same_slot or target < turn)
            size = influence(worlds, column, world, schedule, target, statuses[target], ready, size)
        draw += 1
    return size


@inner_kernel
def spread(
    worlds: Worlds, column: int, world: int, schedule: Schedule, pull: Pull, statuses: Statuses, done: int, size: int
) -> tuple[int, int]:
    """Follow the log's posts from `done` on. Returns the log's size, and how many participants those added."""
    added = 0
    while done < size:
        change = worlds.log[done]
        done += 1
        if change.posts_at < change.posted:
            added += change.posted == NEVER
            member = change.member
            size = post(worlds, column, world, schedule, statuses, pull, member, member, change.posts_at, size)
    return size, added


@inner_kernel
def unfold(
    worlds: Worlds, column: int, world: int, schedule: Schedule, pull: Pull, statuses: Statuses, past: Pull, thread: int
) -> tuple[int, int]:
    """Like `spread`, from the thread's `past`: as one post after everyone's turn, readable before the first slot."""
    size = post(worlds, column, world, schedule, statuses, past, thread, len(statuses), schedule.first - 2, 0)
    return spread(worlds, column, world, schedule, pull, statuses, 0, size)


@inner_kernel
def undo(worlds: Worlds, column: int, size: int) -> None:
    for entry in range(size - 1, -1, -1):
        change = worlds.log[entry]
        times = worlds.times[change.member, column]
        times.ready, times.posted = change.ready, change.posted
