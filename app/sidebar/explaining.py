"""Say how each score in a sidebar came about."""

import numpy as np

from app.influence.history import DAY, HOUR
from app.sidebar.compose import Ranking
from app.sidebar.live import STRONGEST_EDGES
from app.sidebar.state import ForumState
from app.sidebar.tabi import NO_LIMIT, best_with_followers


def explain_scores(state: ForumState, member: int, ranking: Ranking) -> list[str]:
    keys = np.array([pick.thread for pick in ranking.picks], np.int32)
    if ranking.algorithm in ("tabi", "tabi-live") and len(keys):
        # With every chance at 1, the score is its second factor.
        limit, chance = (
            (NO_LIMIT, "chance of joining")
            if ranking.algorithm == "tabi"
            else (STRONGEST_EDGES, "chance of being their next join")
        )
        ledger, certain = state.ledger, np.ones(len(keys))
        order, factors = best_with_followers(
            ledger.activity, state.model.graph, ledger.workspace.slots, member, keys, certain, len(keys), limit
        )
        return [
            f"{pick.score / factor:.2%} {chance} × (1 + {factor - 1:.2f} others drawn in)"
            for pick, factor in zip(ranking.picks, factors[np.argsort(order)], strict=True)
        ]
    sentence = {
        "teabif": "How readily threads flow to this member from its {participants} participants",
        "latest": "Last post {idle} before the forum's newest",
        "newest": "Started {age} before the forum's newest post",
        "hot": "{posts} posts in {age}",
    }.get(ranking.algorithm, "A random number")
    activity = state.ledger.activity
    return [
        sentence.format(
            participants=activity.participants.spans[key]["length"],
            posts=thread["posts"],
            idle=span_in_words(state.now - thread["last_post_at"]),
            age=span_in_words(state.now - thread["started_at"]),
        )
        for key, thread in zip(keys, activity.threads[keys], strict=True)
    ]


def span_in_words(seconds: float) -> str:
    unit, length = ("day", DAY) if seconds >= 2 * DAY else ("hour", HOUR) if seconds >= 2 * HOUR else ("minute", 60)
    count = max(round(seconds / length), 0)
    return f"{count:,} {unit}{'s' * (count != 1)}"
