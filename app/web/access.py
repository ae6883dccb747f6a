"""The pages for forums and who may read them, keys, and influencer enrolment."""

from typing import Literal

from fastapi import Request, Response

from app.api import edits, influencers, pricing
from app.api.queries import read_pairs
from app.errors import UserError
from app.fields import Name, Strict, TextId
from app.roles import Role
from app.store import keys
from app.store.forums import list_forums
from app.store.influencers import read_profile
from app.web.pages import comma_list, form_pairs, page, page_router, read_form, redirect
from app.web.signing_in import SignedInAdmin

router = page_router("/admin")


class ForumForm(Strict):
    readers: Literal["everyone", "groups", "nobody"]
    groups: Name = ""
    forum: TextId


class KeyForm(Strict):
    role: Role
    name: TextId | None = None


class Named(Strict):
    id: TextId


@router.get("/forums")
async def show_forums(request: Request, live: SignedInAdmin) -> Response:
    return page(request, "forums", forums=await live.read(list_forums))


@router.post("/forums")
async def set_readers(request: Request, live: SignedInAdmin) -> Response:
    form = await read_form(request, ForumForm)
    groups = comma_list(form.groups) if form.readers == "groups" else []
    if form.readers == "groups" and not groups:
        raise UserError("Name at least one group, or choose nobody.")
    access = read_pairs(
        edits.ForumAccess, [("public", form.readers == "everyone"), *(("groups", one) for one in groups)]
    )
    await edits.put_forum(form.forum, access, live)
    return redirect(request, "/admin/forums", saved=form.forum)


@router.get("/keys")
async def show_keys(request: Request, live: SignedInAdmin) -> Response:
    return page(request, "keys", keys=await live.read(keys.list_keys), created=None)


@router.post("/keys")
async def create_key(request: Request, live: SignedInAdmin) -> Response:
    form = await read_form(request, KeyForm)
    key = await live.write(lambda write: keys.create_key(write, form.role, form.name))
    return page(request, "keys", keys=await live.read(keys.list_keys), created=key)


@router.post("/keys/revoke")
async def revoke_key(request: Request, live: SignedInAdmin) -> Response:
    form = await read_form(request, Named)
    await live.write(lambda write: keys.revoke_key(write, form.id))
    return redirect(request, "/admin/keys")


@router.get("/influencers")
async def show_influencers(request: Request, live: SignedInAdmin) -> Response:
    enrolled, top = await pricing.find_influencers(live, None), await influencers.list_by_reach(live, 10)
    edited = next((member for member in enrolled if member.user == request.query_params.get("user")), None)
    profile = await live.read(lambda connection: read_profile(connection, edited.user)) if edited else {}
    return page(
        request,
        "influencers",
        profile=profile,
        enrolled=enrolled,
        top=top,
        edited=edited,
        currency=live.settings.currency,
    )


@router.post("/influencers")
async def enrol_member(request: Request, live: SignedInAdmin) -> Response:
    """Here a blank field clears what was there, since the form shows it."""
    fields = {name: value.strip() or None for name, value in await form_pairs(request) if name != "csrf"}
    user = read_pairs(Named, [("id", fields.pop("user", None))]).id
    topics = comma_list(fields.pop("topics", None) or "")
    if not live.replica.state.members.key_of(user):
        raise UserError(f"No member has the id {user!r}.")
    await influencers.enrol_member(user, live, read_pairs(influencers.Enrolment, [*fields.items(), ("topics", topics)]))
    return redirect(request, "/admin/influencers")


@router.post("/influencers/withdraw")
async def withdraw_member(request: Request, live: SignedInAdmin) -> Response:
    await influencers.withdraw_member((await read_form(request, Named)).id, live)
    return redirect(request, "/admin/influencers")
