"""Load or compile the kernels that requests and updates use, so that none waits for that."""

import numpy as np

from app.arrays import NO_KEYS
from app.influence.history import DAY, NO_POSTS
from app.influence.reach import measure_reach
from app.sidebar.compose import FALLBACK_ALGORITHM, Ranking, rank
from app.sidebar.eligibility import find_viewer
from app.sidebar.explaining import explain_scores
from app.sidebar.model import Model
from app.sidebar.participation import count_by_day, count_followed, count_joins
from app.sidebar.rankers import RANKERS, Ask, Pick
from app.sidebar.state import ForumState
from app.sidebar.teabif import flow_in_forum


def warm_up(state: ForumState, rng: np.random.Generator) -> None:
    viewer, ledger = find_viewer(state, ""), state.ledger
    ledger.set_posts(NO_KEYS, NO_POSTS)
    rank(state, viewer, FALLBACK_ALGORITHM, 1, rng)
    for ranker in RANKERS.values():
        ranker.rank(Ask(state, viewer, np.zeros(1, np.int32), 1, rng))
    flow_in_forum(ledger.activity, ledger.workspace.slots, viewer.member, NO_KEYS, NO_KEYS)
    nobody, never = np.zeros(0, np.int64), np.zeros(0)
    count_by_day(ledger.activity, 0, 0)
    count_joins(ledger.activity, nobody, never, never)
    count_followed(ledger.activity, nobody, nobody, never, DAY)
    explain_scores(state, viewer.member, Ranking("tabi", [Pick(0, 0.0, "")], False))
    measure_reach(Model().graph)
