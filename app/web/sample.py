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
from app.store.holdings import thread_posts
from app.store.people import latest_posters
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
    user = next(one for one in (place.user, request.cookies.get(COOKIE), posters[0].id) if one in state.member_keys)
    latest = rank(state, find_viewer(state, ""), "latest", 8, live.rng)
    card = state.cards.get(state.thread_keys.get(place.thread or "", 0))
    response = page(
        request,
        "sample",
        user=user,
        members=dict.fromkeys([user, *(person.id for person in posters)]),
        token=issue_token(str(live.token_secret), str(user), []),
        latest=describe(state, "", "", latest, live.settings.thread_url)["threads"],
        card=card,
        posts=await live.read(partial(thread_posts, thread=card.id)) if card else [],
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
