"""One forum, as the posting model sees it."""

from typing import NamedTuple

import numpy as np

from app.arrays import Floats, Keys
from app.influence.graph import EVERY_FORUM, VIRTUAL_USER, Edges, Graph, build_graph
from app.influence.history import Posts
from app.sidebar.ledger import ledger_of
from app.sidebar.teabif import Chain, build_chain
from app.simulation.pull import Pull, build_pull, pull_by_thread
from app.simulation.visits import RankFit


class Scenario(NamedTuple):
    """Members are numbered from 1, in the order of their turns."""

    graph: Graph
    pull: Pull
    content: Floats
    """w(τ, v), by member."""
    opening: Pull
    """Draws from `content`."""
    chain: Chain
    ranks: RankFit


def build_scenario(edges: Edges, forum: int, posts: Posts, turns: Keys, ranks: RankFit) -> Scenario:
    """`posts` are the forum's, for TEABIF. `turns` has the keys of all people, in order."""
    virtual = edges.source == VIRTUAL_USER
    edges = Edges(*(column[~virtual | np.isin(edges.forum, (forum, EVERY_FORUM))] for column in edges))
    taking_part = turns[np.isin(turns, np.concatenate([edges.source, edges.target, posts.member]))]
    highest = max(keys.max(initial=0) for keys in (turns, edges.source, edges.target, posts.member))
    numbers = np.zeros(highest + 1, np.int32)
    numbers[taking_part] = np.arange(len(taking_part)) + 1
    members = len(taking_part) + 1

    kept = (numbers[edges.target] > 0) & ((numbers[edges.source] > 0) | (edges.source == VIRTUAL_USER))
    source, target, weight, in_forum = (column[kept] for column in edges)
    source, target = numbers[source], numbers[target]
    content = np.zeros(members)
    for which in (EVERY_FORUM, forum):
        chosen = (source == VIRTUAL_USER) & (in_forum == which)
        content[target[chosen]] = weight[chosen]
    real, everyone = source != VIRTUAL_USER, np.arange(members, dtype=np.int32)
    sources, targets = np.append(source[real], 0 * everyone), np.append(target[real], everyone)
    graph = build_graph(Edges(sources, targets, np.append(weight[real], content), 0 * sources), members)

    threads, renumbered = np.unique(posts.thread, return_inverse=True)
    posts = Posts(renumbered.astype(np.int32), numbers[posts.member], posts.at, posts.first)
    ledger = ledger_of(posts, everyone > 0, np.zeros(len(threads), np.int32))
    chain = build_chain(ledger.activity, ledger.workspace.slots, ledger.activity.by_recency)
    return Scenario(graph, build_pull(*graph.outgoing), content, pull_by_thread(content[None]), chain, ranks)
