"""Measure the algorithms on the site's own history."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from app.errors import UserError
from app.progress import Progress, silent
from app.sidebar.eligibility import FRESH
from app.sidebar.replay import HISTORY_SHARE, SIZE, Archive, moments, replay, served
from app.sidebar.scoring import score_replay
from app.store.database import Database
from app.store.history import read_history, read_members, read_threads

CAVEAT = (
    "Replay shows where members did post under the site's own front page. "
    "It does not prove that a sidebar causes posts; only an experiment does."
)


def read_archive(database: Database, forum: str | None = None) -> Archive:
    with database.read() as connection:
        history = read_history(connection, forum=forum)
        return Archive(history, read_members(connection), read_threads(connection))


def evaluate(
    database: Database,
    algorithms: Sequence[str],
    *,
    forum: str | None = None,
    joins: int | None = None,
    window_days: float | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    progress("Reading posts", 0)
    archive = read_archive(database, forum)
    progress("Reading posts", 1)
    posts = archive.history.posts
    start = int(HISTORY_SHARE * len(posts.at))
    if not archive.history.joins()[start:].any():
        raise UserError(
            "There is nothing to replay: in the last fifth of the posts, no member joins someone else's thread. "
            "Import more of the forum's history."
        )
    listers = {name: served(name) for name in algorithms}
    replayed = replay(moments(archive, joins, window_days, progress=progress), listers)
    live_threads = len(np.unique(posts.thread[posts.at >= posts.at[start] - FRESH]))
    return {"forum": forum, "size": SIZE, **score_replay(replayed, listers, live_threads), "caveat": CAVEAT}
