"""Learn a model from the stored posts, or load one from a file, and activate it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from app import clock
from app.errors import UserError
from app.influence.em import learn_edges
from app.influence.graph import VIRTUAL_USER, Edges
from app.influence.history import History
from app.ingest.graph_file import load_edges
from app.progress import Progress, silent
from app.sidebar.terms import Terms
from app.sidebar.training import adapt_network, terms_by_thread
from app.store.database import Database
from app.store.history import read_history, read_titles
from app.store.models import Basis, complete_model, read_basis, save_edges


class Reading(NamedTuple):
    history: History
    terms: Terms
    basis: Basis


def learn(
    database: Database,
    *,
    forum: str | None = None,
    since: int | None = None,
    until: int | None = None,
    window_days: float | None = None,
    scheduled: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    progress("Reading posts", 0)
    reading = _read(database, forum, until)
    history = reading.history
    progress("Reading posts", 1)
    times = history.posts.at
    if not len(times) or (since is not None and times[-1] < since / clock.SECOND):
        narrowed = forum is not None or since is not None or until is not None
        remedy = "Widen --forum, --since or --until." if narrowed else "Load some with `threadlift import FILE`."
        raise UserError(f"There are no posts to learn from. {remedy}")
    start = history.window_start(window_days) if since is None else since / clock.SECOND
    used = times[times >= start]
    summary = {
        "source": "learned",
        "posts": len(used),
        "since": clock.to_iso(int(used[0] * clock.SECOND)),
        "until": clock.to_iso(int(used[-1] * clock.SECOND)),
        "forum": forum,
    }
    return _save(database, learn_edges(history, start, progress=progress), reading, summary, progress, scheduled)


def load_graph(database: Database, path: Path, progress: Progress = silent) -> dict[str, Any]:
    """The file gives the influence weights. `tabi-live`'s first factor still comes from the posts."""
    return _save(database, load_edges(database, path), _read(database), {"source": "graph"}, progress)


def _read(database: Database, forum: str | None = None, until: int | None = None) -> Reading:
    with database.read() as connection:
        history = read_history(connection, forum=forum, until=until)
        return Reading(history, terms_by_thread(history, read_titles(connection)), read_basis(connection))


def _save(
    database: Database,
    edges: Edges,
    reading: Reading,
    summary: dict[str, Any],
    progress: Progress,
    scheduled: bool = False,
) -> dict[str, Any]:
    summary = {**summary, **_sizes(edges)}
    # The database writes the edges while we fit the network.
    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(save_edges, database, edges, reading.basis, summary, progress)
        network, rarity = adapt_network(reading.history, reading.terms, progress=progress)
    complete_model(database, saving.result(), network, rarity, pinned=summary["source"] == "graph", scheduled=scheduled)
    return {"model_version": saving.result(), **summary}


def _sizes(edges: Edges) -> dict[str, int]:
    between_members = edges.source != VIRTUAL_USER
    members = np.union1d(edges.source[between_members], edges.target)
    return {"edges": int(between_members.sum()), "members": len(members)}
