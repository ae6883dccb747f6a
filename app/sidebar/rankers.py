"""The algorithms. Each picks the best of the threads that it is given, which come latest first."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from app import limits
from app.arrays import Floats, Keys
from app.influence.history import HOUR
from app.sidebar import live, tabi
from app.sidebar.eligibility import Viewer
from app.sidebar.selection import best_positions
from app.sidebar.state import ForumState
from app.sidebar.teabif import teabif_scores

ALL_THREADS = 2**31


class Pick(NamedTuple):
    thread: int
    score: float
    reason_code: str


class Ask(NamedTuple):
    state: ForumState
    viewer: Viewer
    threads: Keys
    size: int
    rng: np.random.Generator


class Ranker(NamedTuple):
    rank: Callable[[Ask], list[Pick]]
    candidates: int = ALL_THREADS
    """How many of the most recently active eligible threads it needs."""
    knows: Callable[[ForumState, int], bool] = lambda state, member: True
    """Whether it has anything to go on for a member."""


def _tabi_live(ask: Ask) -> list[Pick]:
    state, viewer, model = ask.state, ask.viewer, ask.state.model
    picks = live.rank_live(
        state.ledger.activity,
        state.ledger.workspace,
        model.graph,
        model.network,
        model.rarity,
        state.shown,
        viewer.member,
        viewer.marks.threads,
        ask.threads,
        state.now,
        state.real_now,
        ask.size,
    )
    return [Pick(thread, score, live.REASON_CODES[reason]) for thread, score, reason in picks]


def _tabi(ask: Ask) -> list[Pick]:
    activity, slots, graph = ask.state.ledger.activity, ask.state.ledger.workspace.slots, ask.state.model.graph
    best, scores, peers, content = tabi.rank_tabi(activity, graph, slots, ask.viewer.member, ask.threads, ask.size)
    near = "early" if ask.state.model.is_loaded else "peers"  # A loaded edge may join members who never met.
    return [
        Pick(int(ask.threads[at]), score, near if peers[at] else "your_forum" if content[at] else "active")
        for at, score in zip(best, scores.tolist(), strict=True)
    ]


def _teabif(ask: Ask) -> list[Pick]:
    ledger = ask.state.ledger
    scores = teabif_scores(ledger.activity, ledger.workspace.slots, ask.viewer.member, ask.threads)
    return [pick if pick.score else pick._replace(reason_code="active") for pick in _best(ask, scores, "early")]


def _latest(ask: Ask) -> list[Pick]:
    return _best(ask, 1 / (1 + _hours_since(ask, "last_post_at")), "active")


def _newest(ask: Ask) -> list[Pick]:
    return _best(ask, 1 / (1 + _hours_since(ask, "started_at")), "new")


def _hot(ask: Ask) -> list[Pick]:
    posts = ask.state.ledger.activity.threads["posts"][ask.threads]
    return _best(ask, posts / (_hours_since(ask, "started_at") + 2) ** 1.8, "hot")


def _random(ask: Ask) -> list[Pick]:
    return _best(ask, ask.rng.random(len(ask.threads)), "random")


def _hours_since(ask: Ask, moment: str) -> Floats:
    hours: Floats = np.maximum(ask.state.now - ask.state.ledger.activity.threads[moment][ask.threads], 0) / HOUR
    return hours


def _best(ask: Ask, scores: Floats, reason_code: str) -> list[Pick]:
    best = best_positions(scores, ask.size)
    return [Pick(*pick, reason_code) for pick in zip(ask.threads[best].tolist(), scores[best].tolist(), strict=True)]


RANKERS = {
    "tabi-live": Ranker(_tabi_live, candidates=live.POOL),
    "tabi": Ranker(_tabi, knows=lambda state, member: state.model.graph.knows(member)),
    "teabif": Ranker(
        _teabif, knows=lambda state, member: bool(state.ledger.activity.own_posts.spans[member]["length"])
    ),
    "latest": Ranker(_latest, candidates=limits.SIDEBAR_SIZE),
    "newest": Ranker(_newest),
    "hot": Ranker(_hot),
    "random": Ranker(_random),
    "none": Ranker(lambda ask: [], candidates=0),
}
