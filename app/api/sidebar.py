"""GET /sidebar/{user}."""

from typing import Annotated, Any
from urllib.parse import parse_qsl

import orjson
from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from pydantic import Field, ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send

from app import clock, limits
from app.api.access import AsForum, authorise
from app.api.problems import invalid_input, refusal
from app.fields import Strict, TextId
from app.roles import Role
from app.sidebar.algorithms import Algorithm
from app.sidebar.compose import Sidebar, describe, rank
from app.sidebar.eligibility import find_viewer

PREFIX = "/sidebar/"
HEADERS = {"Cache-Control": "private, no-store"}
REPEATABLE = ("forum", "exclude", "group")
EXAMPLE = {
    "user": "42",
    "algorithm": "tabi-live",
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
    """The site's default if left out."""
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
        try:
            live = await authorise(Request(scope), Role.FORUM)
            query = _parse(scope["query_string"], path.removeprefix(PREFIX))
            response = await get_sidebar(query.user, query, live)
        except HTTPException as error:
            response = refusal(error)
        except ValidationError as error:
            response = invalid_input(error.errors())
        return await response(scope, receive, send)


router = APIRouter(tags=["Sidebars"])


@router.get(
    PREFIX + "{user:path}",
    response_model=Sidebar,
    responses={200: {"content": {"application/json": {"example": EXAMPLE}}}},
)
async def get_sidebar(
    user: Annotated[TextId, Path()], query: Annotated[SidebarQuery, Query()], live: AsForum
) -> Response:
    """The threads that this member is likeliest to join and to draw others into, best first.

    `algorithm` in the reply says what was used: `latest` stands in where the one asked for has nothing to go on.
    """
    state = live.replica.state
    viewer = find_viewer(state, user, query.group, query.forum, query.exclude)
    algorithm, request_id = query.algorithm or live.replica.algorithm, live.new_request_id()
    ranking = rank(state, viewer, algorithm, query.size, live.rng)
    if query.record and viewer.member not in state.opted_out:
        shown, is_fallback = str([pick.thread for pick in ranking.picks]), ranking.algorithm != algorithm
        live.impressions.waiting.append(
            (clock.now(), user, request_id, ranking.algorithm, is_fallback, state.model.version, shown)
        )
    sidebar = describe(state, user, request_id, ranking)
    return Response(orjson.dumps(sidebar), headers=HEADERS, media_type="application/json")


def _parse(query_string: bytes, user: str) -> SidebarRequest:
    fields: dict[str, Any] = {}
    for name, value in parse_qsl(query_string.decode(errors="replace"), keep_blank_values=True):
        if name in REPEATABLE:
            fields.setdefault(name, []).append(value)
        else:
            fields[name] = value
    fields["user"] = user
    return SidebarRequest.model_validate(fields)
