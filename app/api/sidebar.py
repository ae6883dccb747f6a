"""GET /sidebar/{user}."""

from typing import Annotated

import orjson
from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from pydantic import Field
from starlette.types import ASGIApp, Receive, Scope, Send

from app import clock, limits
from app.api.access import AsMember, authorise_member
from app.api.problems import EXPECTED, explain
from app.api.queries import query_pairs, read_pairs
from app.fields import Strict, TextId
from app.sidebar.algorithms import Algorithm
from app.sidebar.compose import Sidebar, describe, rank
from app.sidebar.eligibility import find_viewer

PREFIX = "/sidebar/"
PRIVATE = {"Cache-Control": "private, no-store"}
EXAMPLE = {
    "user": "42",
    "algorithm": "tabi-live",
    "fallback": False,
    "model_version": 3,
    "request_id": "9f2c4e0a7b1d48c6a3e5f70812d4b6c9",
    "threads": [
        {
            "thread_id": "1807",
            "title": "Night trains from Vienna",
            "url": "https://forum.example/t/1807",
            "forum": "rail",
            "score": 0.214,
            "reason": "People you've posted with are here",
            "reason_code": "peers",
        }
    ],
}


class SidebarQuery(Strict):
    size: int = Field(default=5, ge=1, le=limits.SIDEBAR_SIZE)
    """How many threads."""
    algorithm: Algorithm | None = None
    """If left out, the member's arm in an experiment, or else the site's default."""
    record: bool = True
    """False for a prefetch or a preview."""
    forum: list[TextId] = Field(default=[], max_length=limits.QUERY_LIST)
    """Only threads in these forums."""
    exclude: list[TextId] = Field(default=[], max_length=limits.QUERY_LIST)
    """Threads to leave out, such as those that the page already shows."""
    group: list[TextId] = Field(default=[], max_length=limits.QUERY_LIST)
    """The member's groups, which open restricted forums."""


class SidebarRequest(SidebarQuery):
    user: TextId


class Shortcut:
    """Serves sidebars with one validation, ahead of FastAPI's routing and injection, which cost as much as ranking."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        if not path.startswith(PREFIX) or scope.get("method") != "GET":
            return await self.app(scope, receive, send)
        scope["route"] = router.routes[0]
        request = Request(scope)
        try:
            caller = await authorise_member(request)
            query = read_pairs(SidebarRequest, [*query_pairs(scope["query_string"]), ("user", path[len(PREFIX) :])])
            response = await get_sidebar(request, query.user, query, caller)
        except EXPECTED as error:
            response = explain(error)
        return await response(scope, receive, send)


router = APIRouter(tags=["Sidebars"])


@router.get(
    PREFIX + "{user:path}",
    response_model=Sidebar,
    responses={200: {"content": {"application/json": {"example": EXAMPLE}}}},
)
async def get_sidebar(
    request: Request, user: Annotated[TextId, Path()], query: Annotated[SidebarQuery, Query()], caller: AsMember
) -> Response:
    """The threads that this member is likeliest to join and to draw others into, best first.

    Where an algorithm has nothing to go on, `latest` stands in, and `fallback` is true. `algorithm` then says `latest`
    too, except in an experiment, where it is always the member's arm.
    """
    live, token = caller
    if token:
        caller.require_own(user)
        if query.group or query.algorithm:
            raise HTTPException(403, "With a member's token, the query can name neither a group nor an algorithm.")
    state = live.replica.state
    viewer = find_viewer(state, user, token.groups if token else query.group, query.forum, query.exclude)
    algorithm, experiment = live.replica.assign(user, query.algorithm)
    ranking = rank(state, viewer, algorithm, query.size, live.rng)
    if experiment:
        ranking = ranking._replace(algorithm=algorithm)
    request_id = request.scope["request_id"]
    if query.record and viewer.member not in state.opted_out:
        shown, model = str([pick.thread for pick in ranking.picks]), state.model.version
        live.impressions.waiting.append(
            (clock.now(), user, request_id, ranking.algorithm, ranking.is_fallback, model, shown, experiment)
        )
    sidebar = describe(state, user, request_id, ranking, live.settings.thread_url)
    return Response(orjson.dumps(sidebar), headers=PRIVATE, media_type="application/json")
