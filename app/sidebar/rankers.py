"""The algorithms. Each picks the best of the threads that it is given, which come latest first."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from app.arrays import Floats, Keys
from app.influence.history import HOUR
from app.sidebar import tabi
from app.sidebar.state import ForumState

ALL_THREADS = 2**31


class Pick(NamedTuple):
    thread: int
    score: float
    reason_code: str


class Ranker(NamedTuple):
    rank: Callable[[ForumState, int, Keys, int, np.random.Generator], list[Pick]]
    """Takes the state, the member, the eligible threads, the sidebar's size and a generator."""
    candidates: int = ALL_THREADS
    """How many of the most recently active eligible threads it needs."""
    needs_graph: bool = False


def _tabi(state: ForumState, member: int, threads: Keys, size: int, rng: np.random.Generator) -> list[Pick]:
    activity, graph, slots = state.activity, state.model.graph, state.member_slots
    peers = tabi.peer_pull(activity, graph.incoming, slots, member, threads)
    content = tabi.content_pull(activity, graph.virtual, member, threads)
    chances = peers + content - peers * content
    best, scores = tabi.best_with_followers(activity, graph, slots, member, threads, chances, size, tabi.ALL_EDGES)
    return [
        Pick(int(threads[at]), score, "peers" if peers[at] else "your_forum" if content[at] else "active")
        for at, score in zip(best, scores.tolist(), strict=True)
    ]


def _latest(state: ForumState, member: int, threads: Keys, size: int, rng: np.random.Generator) -> list[Pick]:
    return _best(threads[:size], 1 / (1 + _hours_since(state, threads[:size], "last_post_at")), size, "active")


def _newest(state: ForumState, member: int, threads: Keys, size: int, rng: np.random.Generator) -> list[Pick]:
    return _best(threads, 1 / (1 + _hours_since(state, threads, "started_at")), size, "new")


def _hot(state: ForumState, member: int, threads: Keys, size: int, rng: np.random.Generator) -> list[Pick]:
    posts = state.activity.threads["posts"][threads]
    return _best(threads, posts / (_hours_since(state, threads, "started_at") + 2) ** 1.8, size, "hot")


def _random(state: ForumState, member: int, threads: Keys, size: int, rng: np.random.Generator) -> list[Pick]:
    return _best(threads, rng.random(len(threads)), size, "random")


def _none(state: ForumState, member: int, threads: Keys, size: int, rng: np.random.Generator) -> list[Pick]:
    return []


def _hours_since(state: ForumState, threads: Keys, moment: str) -> Floats:
    hours: Floats = np.maximum(state.now - state.activity.threads[moment][threads], 0) / HOUR
    return hours


def _best(threads: Keys, scores: Floats, size: int, reason_code: str) -> list[Pick]:
    best = tabi.best_positions(scores, size)
    return [
        Pick(key, score, reason_code) for key, score in zip(threads[best].tolist(), scores[best].tolist(), strict=True)
    ]


RANKERS = {
    "tabi": Ranker(_tabi, needs_graph=True),
    "latest": Ranker(_latest, candidates=100),
    "newest": Ranker(_newest),
    "hot": Ranker(_hot),
    "random": Ranker(_random),
    "none": Ranker(_none, candidates=0),
}
