"""One member's sidebar: choose the ranker, give it the eligible threads, and describe its picks."""

from typing import NamedTuple
from urllib.parse import quote

import numpy as np
from typing_extensions import TypedDict

from app.sidebar.eligibility import FRESH_THREADS, OLDER_THREADS, Viewer, eligible_threads
from app.sidebar.rankers import RANKERS, Ask, Pick
from app.sidebar.reasons import REASONS
from app.sidebar.state import ForumState

FALLBACK_ALGORITHM = "latest"


class Ranking(NamedTuple):
    algorithm: str
    picks: list[Pick]
    is_fallback: bool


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
    fallback: bool
    model_version: int | None
    request_id: str
    threads: list[SidebarThread]


def rank(state: ForumState, viewer: Viewer, algorithm: str, size: int, rng: np.random.Generator) -> Ranking:
    wanted = algorithm
    if algorithm != "none" and (viewer.member in state.opted_out or not RANKERS[algorithm].knows(state, viewer.member)):
        algorithm = FALLBACK_ALGORITHM
    ranker, ledger = RANKERS[algorithm], state.ledger
    picks: list[Pick] = []
    for idle in (FRESH_THREADS, OLDER_THREADS):
        threads = eligible_threads(ledger.activity, ledger.workspace, viewer, state.now, idle, ranker.candidates)
        found = ranker.rank(Ask(state, viewer, threads, size - len(picks), rng)) if len(threads) else []
        picks += found if idle is FRESH_THREADS else [pick._replace(reason_code="older") for pick in found]
        if len(picks) == size:
            break
    return Ranking(algorithm, picks, algorithm != wanted)


def describe(state: ForumState, user: str, request_id: str, ranking: Ranking, link: str | None) -> Sidebar:
    """`link` is the template for threads that came without one."""
    forums = state.ledger.activity.threads["forum"]
    threads: list[SidebarThread] = []
    for key, score, reason_code in ranking.picks:
        id_ = state.threads.ids[key]
        threads.append(
            {
                "thread_id": id_,
                "title": state.titles[key],
                "url": state.urls[key] or (link and link.replace("{thread_id}", quote(id_, safe=""))),
                "forum": state.forums[forums.item(key)].id,
                "score": score,
                "reason": REASONS[reason_code],
                "reason_code": reason_code,
            }
        )
    return {
        "user": user,
        "algorithm": ranking.algorithm,
        "fallback": ranking.is_fallback,
        "model_version": state.model.version,
        "request_id": request_id,
        "threads": threads,
    }
