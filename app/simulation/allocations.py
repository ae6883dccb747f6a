"""Sidebars for every member of a group, from the rankers that serve real ones."""

import numpy as np

from app.arrays import Floats, Keys, long_kernel
from app.influence.graph import Graph
from app.influence.history import Posts
from app.sidebar.activity import Activity
from app.sidebar.ledger import ledger_of
from app.sidebar.selection import best_positions
from app.sidebar.tabi import rank_tabi
from app.sidebar.teabif import Chain, flow
from app.simulation.cascade import EXISTING, SHOWN, Statuses


def allocate_random(statuses: Statuses, size: int, rng: np.random.Generator) -> Statuses:
    return _show_best(statuses, rng.random(statuses.shape), size)


def allocate_teabif(statuses: Statuses, chain: Chain, size: int, rng: np.random.Generator) -> Statuses:
    # Members that nothing flows to get random threads, not all the same ones.
    scores = 1e-30 * rng.random(statuses.shape)
    _add_flow(scores, statuses, chain)
    return _show_best(statuses, scores, size)


def allocate_tabi(statuses: Statuses, graph: Graph, size: int, rng: np.random.Generator) -> Statuses:
    threads, members = (keys.astype(np.int32) for keys in np.nonzero(statuses == EXISTING))
    posts = Posts(threads, members, np.zeros(len(threads)), np.ones(len(threads), np.bool_))
    ledger = ledger_of(posts, np.ones(statuses.shape[1], np.bool_), np.zeros(len(statuses), np.int32))
    turns = rng.integers(len(statuses), size=(statuses.shape[1],)).astype(np.int32)
    return _show_by_tabi(statuses, ledger.activity, graph, ledger.workspace.slots, turns, size)


@long_kernel
def _add_flow(scores: Floats, statuses: Statuses, chain: Chain) -> None:
    for thread in range(len(statuses)):
        sources = np.zeros(len(chain.followers))
        for index, member in enumerate(chain.members):
            sources[index + 1] = statuses[thread, member] == EXISTING
        reached = flow(chain, sources, True)
        for index, member in enumerate(chain.members):
            scores[thread, member] += reached[index + 1]


@long_kernel
def _show_best(statuses: Statuses, scores: Floats, size: int) -> Statuses:
    shown, own = statuses.copy(), np.empty(len(statuses))
    for member in range(statuses.shape[1]):
        for thread in range(len(own)):
            own[thread] = -1.0 if statuses[thread, member] == EXISTING else scores[thread, member]
        for thread in best_positions(own, size):
            shown[thread, member] = max(shown[thread, member], SHOWN)
    return shown


@long_kernel
def _show_by_tabi(
    statuses: Statuses, activity: Activity, graph: Graph, slots: Keys, turns: Keys, size: int
) -> Statuses:
    """Ties go to the earlier thread, so each member's list starts at another."""
    shown, threads = statuses.copy(), np.empty(len(statuses), np.int32)
    for member in range(1, statuses.shape[1]):
        count = 0
        for step in range(len(threads)):
            threads[count] = (step + turns[member]) % len(threads)
            count += statuses[threads[count], member] != EXISTING
        if count:
            for position in rank_tabi(activity, graph, slots, member, threads[:count], size)[0]:
                shown[threads[position], member] = SHOWN
    return shown
