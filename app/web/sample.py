"""The demo's sample forum page: be any member, see the widget, and post."""

import uuid
from functools import partial

from fastapi import HTTPException, Request, Response

from app import clock
from app.api.live import Live
from app.api.posts import receive
from app.fields import Strict, TextId
from app.sidebar.compose import describe, rank
from app.sidebar.eligibility import find_viewer
from app.store.holdings import held_posts
from app.store.people import latest_posters
from app.store.tables import threads
from app.tokens import issue_token
from app.web.pages import page, page_router, read_form, redirect
from app.web.signing_in import SignedInAdmin

COOKIE = "threadlift_demo_member"

router = page_router("/demo")


class Place(Strict):
    user: TextId | None = None
    thread: TextId | None = None


class Reply(Strict):
    user: TextId
    thread: TextId


@router.get("")
async def show_forum(request: Request, live: SignedInAdmin) -> Response:
    _require_demo(live)
    place, posters = await read_form(request, Place), await live.read(partial(latest_posters, count=12))
    state = live.replica.state
    user = next(
        one for one in (place.user, request.cookies.get(COOKIE), posters[0].id) if one and state.members.key_of(one)
    )
    latest = rank(state, find_viewer(state, ""), "latest", 8, live.rng)
    key = state.threads.key_of(place.thread or "")
    posts = await live.read(lambda connection: held_posts(connection, threads.c.key == key, "created_at"))
    response = page(
        request,
        "sample",
        user=user,
        members=dict.fromkeys([user, *(person.id for person in posters)]),
        token=issue_token(str(live.token_secret), str(user), []),
        latest=describe(state, "", "", latest, live.settings.thread_url)["threads"],
        card={"id": place.thread, "title": state.titles[key]} if key else None,
        posts=[(post["user_id"], clock.to_iso(post["created_at"])) for post in posts.sort("created_at").to_dicts()],
    )
    response.set_cookie(COOKIE, str(user), httponly=True)
    return response


@router.post("")
async def post_reply(request: Request, live: SignedInAdmin) -> Response:
    _require_demo(live)
    reply = await read_form(request, Reply)
    post = {
        "post_id": uuid.uuid4().hex,
        "thread_id": reply.thread,
        "user_id": reply.user,
        "created_at": clock.to_iso(clock.now()),
    }
    await live.change(partial(receive, [post]))
    return redirect(request, "/demo", thread=reply.thread)


def _require_demo(live: Live) -> None:
    if not live.is_generated:
        raise HTTPException(404, "Only `threadlift demo` has a sample forum.")
