"""One member's sidebar: choose the ranker, give it the eligible threads, and describe its picks."""

from typing import NamedTuple

import numpy as np
from typing_extensions import TypedDict

from app.influence.history import GUEST
from app.sidebar.eligibility import FRESH_THREADS, OLDER_THREADS, Viewer, eligible_threads, find_viewer
from app.sidebar.rankers import RANKERS, Pick
from app.sidebar.reasons import REASONS
from app.sidebar.state import ForumState

DEFAULT_ALGORITHM = "tabi"
FALLBACK_ALGORITHM = "latest"


class Ranking(NamedTuple):
    algorithm: str
    picks: list[Pick]


class SidebarThread(TypedDict):
    thread_id: str
    title: str | None
    url: str | None
    forum: str
    score: float
    reason: str
    reason_code: str


class Sidebar(TypedDict):
    user: str
    algorithm: str
    model_version: int | None
    request_id: str
    threads: list[SidebarThread]


def rank(state: ForumState, viewer: Viewer, algorithm: str, size: int, rng: np.random.Generator) -> Ranking:
    unknown = RANKERS[algorithm].needs_graph and not state.model.graph.knows(viewer.member)
    if algorithm != "none" and (unknown or viewer.member in state.opted_out):
        algorithm = FALLBACK_ALGORITHM
    ranker = RANKERS[algorithm]
    picks: list[Pick] = []
    for idle in (FRESH_THREADS, OLDER_THREADS):
        threads = eligible_threads(state.activity, state.thread_marks, viewer, state.now, idle, ranker.candidates)
        found = ranker.rank(state, viewer.member, threads, size - len(picks), rng) if len(threads) else []
        picks += found if idle is FRESH_THREADS else [pick._replace(reason_code="older") for pick in found]
        if len(picks) == size:
            break
    return Ranking(algorithm, picks)


def describe(state: ForumState, user: str, request_id: str, ranking: Ranking) -> Sidebar:
    forums = state.activity.threads["forum"]
    threads: list[SidebarThread] = []
    for key, score, reason_code in ranking.picks:
        card = state.cards[key]
        threads.append(
            {
                "thread_id": card.id,
                "title": card.title,
                "url": card.url,
                "forum": state.forums[forums.item(key)].id,
                "score": score,
                "reason": REASONS[reason_code],
                "reason_code": reason_code,
            }
        )
    return {
        "user": user,
        "algorithm": ranking.algorithm,
        "model_version": state.model.version,
        "request_id": request_id,
        "threads": threads,
    }


def warm_up(state: ForumState, rng: np.random.Generator) -> None:
    """Load or compile the kernels, so that no request waits for that."""
    rank(state, find_viewer(state, ""), FALLBACK_ALGORITHM, 1, rng)
    for ranker in RANKERS.values():
        ranker.rank(state, GUEST, np.zeros(1, np.int32), 1, rng)
