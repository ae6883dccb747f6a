"""One member's sidebars side by side, and their place in the influence graph."""

from typing import NamedTuple

import numpy as np
from fastapi import Request, Response
from pydantic import Field

from app.api.influencers import list_by_reach
from app.charts.site import weights_histogram
from app.fields import Name, Strict, TextId
from app.ids import GUEST
from app.influence.graph import Adjacency
from app.sidebar.algorithms import EVALUATED, Algorithm
from app.sidebar.compose import describe, rank
from app.sidebar.eligibility import find_viewer
from app.sidebar.explaining import explain_scores
from app.store.people import Person, find_person, latest_posters, read_people
from app.web.pages import comma_list, page, page_router, read_form
from app.web.signing_in import SignedInAdmin

NEIGHBOURS = 8

router = page_router("/admin")


class Choice(Strict):
    user: TextId | None = None
    groups: Name = ""
    algorithm: list[Algorithm] = Field(default=["tabi-live", "tabi", "latest"], max_length=len(EVALUATED))


class Neighbour(NamedTuple):
    person: Person
    weight: float


@router.get("/sidebars")
async def show_sidebars(request: Request, live: SignedInAdmin) -> Response:
    choice, posters = await read_form(request, Choice), await live.read(latest_posters)
    outgoing = live.replica.state.model.graph.outgoing
    leader = max(posters, key=lambda one: sum(_strongest(outgoing, one.key).values()), default=None)
    wanted = choice.user or (leader.id if leader else "")
    person = await live.read(lambda connection: find_person(connection, wanted))
    user, state, columns = person.id if person else wanted, live.replica.state, {}
    viewer = find_viewer(state, user, comma_list(choice.groups))
    for algorithm in choice.algorithm:
        ranking = rank(state, viewer, algorithm, 5, live.rng)
        sidebar = describe(state, user, "", ranking, live.settings.thread_url)
        columns[algorithm] = sidebar, explain_scores(state, viewer.member, ranking)
    served = live.replica.assign(user, None)[0]
    values = {"user": user, "person": person, "posters": posters, "columns": columns, "served": served}
    return page(request, "sidebars", **values, choice=choice, algorithms=EVALUATED)


@router.get("/influence")
async def show_influence(request: Request, live: SignedInAdmin) -> Response:
    choice, top = await read_form(request, Choice), await list_by_reach(live, 12)
    wanted = choice.user or (max(top, key=lambda one: one["followers"])["user"] if top else "")
    person = await live.read(lambda connection: find_person(connection, wanted))
    graph = live.replica.state.model.graph
    sides = [_strongest(side, person.key if person else GUEST) for side in (graph.incoming, graph.outgoing)]
    people = await live.read(lambda connection: read_people(connection, [key for side in sides for key in side]))
    sources, targets = ([Neighbour(people[key], side[key]) for key in side if key in people] for side in sides)
    weights = graph.outgoing.weights
    values = {"top": top, "user": wanted, "person": person, "sources": sources, "targets": targets}
    return page(request, "influence", **values, edges=len(weights), weights=len(weights) and weights_histogram(weights))


def _strongest(side: Adjacency, member: int) -> dict[int, float]:
    low, high = side.starts[member : member + 2] if member + 1 < len(side.starts) else (0, 0)
    best = low + np.argsort(-side.weights[low:high], kind="stable")[:NEIGHBOURS]
    return dict(zip(side.keys[best].tolist(), side.weights[best].tolist(), strict=True))
