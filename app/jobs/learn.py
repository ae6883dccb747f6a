"""Learn a model from the stored posts, or load one from a file, and activate it."""

from pathlib import Path
from typing import Any

import numpy as np

from app import clock
from app.errors import UserError
from app.influence.em import learn_edges
from app.influence.graph import VIRTUAL_USER, Edges
from app.influence.history import DAY
from app.ingest.graph_file import load_edges
from app.progress import Progress, silent
from app.store.database import Database
from app.store.history import read_history
from app.store.models import save_model


def learn(
    database: Database,
    *,
    forum: str | None = None,
    since: int | None = None,
    until: int | None = None,
    window_days: float | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    progress("Reading posts", 0)
    with database.read() as connection:
        history = read_history(connection, forum=forum, until=until)
    progress("Reading posts", 1)
    times = history.posts.at
    if not len(times) or (since is not None and times[-1] < since / clock.SECOND):
        narrowed = forum is not None or since is not None or until is not None
        remedy = "Widen --forum, --since or --until." if narrowed else "Load some with `threadlift import FILE`."
        raise UserError(f"There are no posts to learn from. {remedy}")
    if since is not None:
        start = since / clock.SECOND
    else:
        start = history.window_start() if window_days is None else times[-1] - window_days * DAY

    edges = learn_edges(history, start, progress=progress)
    used = times[times >= start]
    summary = {
        "source": "learned",
        **_sizes(edges),
        "posts": len(used),
        "since": clock.to_iso(int(used[0] * clock.SECOND)),
        "until": clock.to_iso(int(used[-1] * clock.SECOND)),
        "forum": forum,
    }
    return {"model_version": save_model(database, edges, summary, progress), **summary}


def load_graph(database: Database, path: Path, progress: Progress = silent) -> dict[str, Any]:
    edges = load_edges(database, path)
    summary = {"source": "graph", **_sizes(edges)}
    return {"model_version": save_model(database, edges, summary, progress), **summary}


def _sizes(edges: Edges) -> dict[str, int]:
    between_members = edges.source != VIRTUAL_USER
    members = np.union1d(edges.source[between_members], edges.target)
    return {"edges": int(between_members.sum()), "members": len(members)}
