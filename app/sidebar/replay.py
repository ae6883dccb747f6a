"""Replay a forum's history: just before each join, ask the serving code for that member's sidebar."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from app.arrays import Keys
from app.influence.em import learn_edges
from app.influence.graph import build_graph
from app.influence.history import History
from app.progress import Progress, silent
from app.sidebar.compose import rank
from app.sidebar.eligibility import FRESH_THREADS, Viewer, eligible_threads, unrestricted_viewer
from app.sidebar.features import FRONT_PAGE, describe_candidates
from app.sidebar.ledger import held_since, whole_threads
from app.sidebar.live import POOL
from app.sidebar.model import Model
from app.sidebar.network import Network
from app.sidebar.state import ForumState
from app.sidebar.training import adapt_network, terms_by_thread

SIZE = 5
HISTORY_SHARE = 0.8
RELEARNINGS = 5


@dataclass(frozen=True)
class Archive:
    """A site's whole past. The frames are those of `ForumState.set_members` and `set_threads`."""

    history: History
    members: pl.DataFrame
    threads: pl.DataFrame


class Moment(NamedTuple):
    """The forum just before a join."""

    state: ForumState
    past: History
    """What the model was learned from."""
    viewer: Viewer
    position: int
    thread: int


Lister = Callable[[Moment, Viewer], list[int]]
"""Gives the threads of a sidebar."""


def served(algorithm: str, seed: int = 0) -> Lister:
    rng = np.random.default_rng(seed)
    return lambda moment, viewer: [pick.thread for pick in rank(moment.state, viewer, algorithm, SIZE, rng).picks]


def moments(
    archive: Archive,
    joins: int | None = None,
    window_days: float | None = None,
    network: Network | None = None,
    progress: Progress = silent,
) -> Iterator[Moment]:
    """The joins after the history part, or that many spread evenly among them. Models see only earlier posts."""
    history, posts = archive.history, archive.history.posts
    bounds = np.linspace(int(HISTORY_SHARE * len(posts.at)), len(posts.at), RELEARNINGS + 1).astype(int).clip(1)
    asked = bounds[0] + np.flatnonzero(history.joins()[bounds[0] :])
    if joins is not None and joins < len(asked):
        asked = asked[np.arange(joins) * len(asked) // joins]
    state = ForumState()
    state.set_members(archive.members)
    # Today's states would tell the past which threads came to be closed.
    state.set_threads(archive.threads.with_columns(is_open=True))
    terms = terms_by_thread(history, archive.threads)
    viewer = unrestricted_viewer(history.thread_forum.max() + 1)

    for start, end in pairwise(bounds):
        past = history.before(start)
        graph = build_graph(learn_edges(past, past.window_start(window_days)))
        state.model = Model(None, graph, *adapt_network(past, terms, network))
        held = whole_threads(past.posts, held_since(posts.at[start - 1]))
        state.ledger.set_posts(np.concatenate([state.ledger.activity.by_recency, held.thread]), held)
        state.ledger.reserve(posts.take(slice(start, end)))
        revealed = start
        for position in asked[(asked >= start) & (asked < end)].tolist():
            _reveal(state, history, revealed, position, end)
            revealed, state.now = position, float(posts.at[position - 1])
            progress("Replaying joins", (position - bounds[0]) / (bounds[-1] - bounds[0]))
            yield Moment(
                state, past, viewer._replace(member=int(posts.member[position])), position, int(posts.thread[position])
            )
    progress("Replaying joins", 1)


def replay(moments: Iterator[Moment], listers: Mapping[str, Lister]) -> pl.DataFrame:
    """A row for each join. Each lister has a column of sidebars, and one more, `NAME buried`, for buried joins."""
    rows = []
    for moment in moments:
        ledger, viewer = moment.state.ledger, moment.viewer
        front_page = _eligible(moment, viewer, FRONT_PAGE)
        beyond = None if moment.thread in front_page else viewer._replace(excluded=front_page)
        pool = _eligible(moment, viewer, POOL)
        rarity, now = moment.state.model.rarity, moment.state.now
        candidates = describe_candidates(ledger.activity, ledger.workspace, rarity, viewer.member, pool, now)[0]
        row = {
            "position": moment.position,
            "member": viewer.member,
            "thread": moment.thread,
            "earlier_posts": int(ledger.activity.own_posts.spans[viewer.member]["length"]),
            "buried": beyond is not None,
            "in_candidates": moment.thread in candidates,
        }
        sidebars = {name: lister(moment, viewer) for name, lister in listers.items()}
        buried = {f"{name} buried": lister(moment, beyond) if beyond else [] for name, lister in listers.items()}
        rows.append({**row, **sidebars, **buried})
    lists = {f"{name}{part}": pl.List(pl.Int64) for name in listers for part in ("", " buried")}
    return pl.DataFrame(rows, schema_overrides=lists) if rows else pl.DataFrame()


def _eligible(moment: Moment, viewer: Viewer, limit: int) -> Keys:
    ledger = moment.state.ledger
    return eligible_threads(ledger.activity, ledger.workspace, viewer, moment.state.now, FRESH_THREADS, limit)


def _reveal(state: ForumState, history: History, start: int, end: int, last: int) -> None:
    """Add the next posts. A thread that comes back after a year brings its past with it, as it does when serving."""
    posts, ledger = history.posts, state.ledger
    arriving = posts.take(slice(start, end))
    absent = arriving.thread[ledger.activity.threads["posts"][arriving.thread] == 0]
    if len(revived := absent[history.openings[absent] < start]):
        earlier = posts.take(slice(0, start))
        ledger.set_posts(revived, earlier.take(np.isin(earlier.thread, revived)))
        ledger.reserve(posts.take(slice(start, last)))
    ledger.append(arriving)
