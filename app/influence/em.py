"""Influence weights by expectation-maximisation, after section 6.2 of the TABI paper.

The likelihood is a product over the members who are influenced, so each one's incoming weights are
fitted alone, in the processor's cache, and no table of pairs is ever built.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.arrays import Flags, Floats, Ints, Keys, group_order, long_kernel, offsets
from app.influence.graph import EVERY_FORUM, VIRTUAL_USER, Edges
from app.influence.history import History
from app.progress import Progress, silent

CHUNKS = 32


class Options(NamedTuple):
    min_threads: int = 2
    """N: an edge needs this many threads in which its target posted after its source."""
    look_back: int = 50
    """How many earlier participants can have caused a join."""
    read_chance: float = 1.0
    """r: the chance that a member read a thread that they never joined."""
    prior: float = 1.0
    """Failed trials added to every edge."""
    iterations: int = 60
    tolerance: float = 1e-3
    """A member's fit ends when no edge's expected joins move by more than this."""


DEFAULTS = Options()


class Participations(NamedTuple):
    """Each person's first post in each thread, grouped by thread and in order of time."""

    thread: Keys
    member: Keys
    is_join: Flags
    thread_starts: Ints
    by_member: Ints
    member_starts: Ints
    thread_forum: Keys
    forum_threads: Ints


def learn_edges(
    history: History, since: float = -np.inf, options: Options = DEFAULTS, progress: Progress = silent
) -> Edges:
    """The weights that best explain the joins made from `since` on."""
    data = _participations(history, since)
    shares = np.searchsorted(data.member_starts, np.linspace(0, len(data.member), CHUNKS + 1))
    parts = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for part in pool.map(lambda low, high: _fit_members(data, low, high, options), shares, shares[1:]):
            parts.append(part)
            progress("Learning influence", len(parts) / CHUNKS)
    source, target, weight, forum = np.concatenate(parts).T
    # Rounded, so that every database and export holds exactly the same weights.
    return Edges(source.astype(np.int32), target.astype(np.int32), weight.round(12), forum.astype(np.int32))


def _participations(history: History, since: float) -> Participations:
    posts = history.posts
    recent = posts.at >= since
    kept = np.flatnonzero(recent & posts.first & history.is_person[posts.member])
    thread_starts = offsets(posts.thread[kept], len(history.thread_forum))
    kept = kept[group_order(posts.thread[kept], thread_starts)]
    member = posts.member[kept]
    member_starts = offsets(member, len(history.is_person))
    return Participations(
        thread=posts.thread[kept],
        member=member,
        is_join=history.joins()[kept],
        thread_starts=thread_starts,
        by_member=group_order(member, member_starts),
        member_starts=member_starts,
        thread_forum=history.thread_forum,
        forum_threads=np.bincount(history.thread_forum[np.flatnonzero(np.bincount(posts.thread[recent]))]),
    )


@long_kernel
def _fit_members(data: Participations, low: int, high: int, options: Options) -> Floats:
    """Rows of source, target, weight and forum for the targets from `low` up to `high`."""
    # A cause is a member or, numbered after the members, a forum's virtual user.
    members = len(data.member_starts) - 1
    causes = members + len(data.forum_threads)
    successes = np.zeros(causes, np.int32)
    too_late = np.zeros(causes, np.int32)
    edge_of = np.full(causes, -1, np.int32)
    rows = [0.0 for _ in range(0)]  # Numba needs to see the type.

    for target in range(low, high):
        own = data.by_member[data.member_starts[target] : data.member_starts[target + 1]]
        met = np.empty(len(own) * (2 * options.look_back + 1), np.int32)
        join_starts = np.zeros(len(own) + 1, np.int64)
        joins, earlier, later = (0, 0, len(met))  # Earlier causes fill `met` from the front, later from the back.
        for position in own:
            thread = data.thread[position]
            virtual = members + data.thread_forum[thread]
            if data.is_join[position]:
                met[earlier] = virtual
                earlier += 1
                for other in range(max(data.thread_starts[thread], position - options.look_back), position):
                    met[earlier] = data.member[other]
                    earlier += 1
                joins += 1
                join_starts[joins] = earlier
            else:
                later -= 1
                met[later] = virtual
            for other in range(position + 1, min(data.thread_starts[thread + 1], position + options.look_back + 1)):
                later -= 1
                met[later] = data.member[other]
        for cause in met[:earlier]:
            successes[cause] += 1
        for cause in met[later:]:
            too_late[cause] += 1

        # Keep the causes with enough support, and list each join's as positions among them.
        kept = np.empty(earlier, np.int32)
        join_edges = np.empty(earlier, np.uint32)
        edges, listed, entry = 0, 0, 0
        for join in range(joins):
            while entry < join_starts[join + 1]:
                cause = met[entry]
                entry += 1
                if cause >= members or successes[cause] >= options.min_threads:
                    if edge_of[cause] < 0:
                        edge_of[cause] = edges
                        kept[edges] = cause
                        edges += 1
                    join_edges[listed] = edge_of[cause]
                    listed += 1
            join_starts[join + 1] = listed

        weights, trials = np.empty(edges), np.empty(edges)
        for edge in range(edges):
            cause = kept[edge]
            if cause >= members:
                threads = data.forum_threads[cause - members]
            else:
                threads = data.member_starts[cause + 1] - data.member_starts[cause]
            ignored = threads - successes[cause] - too_late[cause]
            trials[edge] = successes[cause] + options.read_chance * ignored + options.prior
            weights[edge] = 0.5 * successes[cause] / trials[edge]
        _iterate(weights, trials, join_edges, join_starts[: joins + 1], options)

        for edge in range(edges):
            cause = kept[edge]
            source, forum = (VIRTUAL_USER, cause - members) if cause >= members else (cause + 0, EVERY_FORUM)
            rows += [float(source), float(target), weights[edge], float(forum)]
        for cause in met[:earlier]:
            successes[cause], edge_of[cause] = 0, -1
        for cause in met[later:]:
            too_late[cause] = 0
    return np.array(rows).reshape(-1, 4)


@long_kernel
def _iterate(
    weights: Floats, trials: Floats, join_edges: NDArray[np.uint32], join_starts: Ints, options: Options
) -> None:
    """Give each cause of a join the credit w / P, then set w to its credit over its trials."""
    inverse_chances = np.zeros(len(weights))
    for _ in range(options.iterations):
        for join in range(len(join_starts) - 1):
            unmoved = 1.0
            for entry in range(join_starts[join], join_starts[join + 1]):
                unmoved *= 1.0 - weights[join_edges[entry]]
            inverse_chance = 1.0 / (1.0 - unmoved)
            for entry in range(join_starts[join], join_starts[join + 1]):
                inverse_chances[join_edges[entry]] += inverse_chance
        moved = 0.0
        for edge in range(len(weights)):
            credit = weights[edge] * inverse_chances[edge]
            moved = max(moved, abs(credit - weights[edge] * trials[edge]))
            weights[edge], inverse_chances[edge] = credit / trials[edge], 0.0
        if moved <= options.tolerance:
            return
