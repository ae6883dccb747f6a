"""Sign in with a key. The cookie holds a session, which ends when the key is revoked."""

import hmac
import re
from collections.abc import Awaitable, Callable
from typing import Annotated, NamedTuple

from fastapi import Depends, HTTPException, Request, Response

from app.api.access import AsAnyone, admit, authorise
from app.api.live import Live
from app.fields import Strict
from app.roles import Role
from app.store.keys import digest
from app.store.sessions import SESSION_SECONDS, close_session, open_session, session_key
from app.web.pages import form_pairs, own_path, page, page_router, read_form, redirect

COOKIE = "threadlift_session"

router = page_router()


class Visitor(NamedTuple):
    role: Role
    csrf: str


class SignIn(Strict):
    key: str
    next: str = ""


def _needs(role: Role) -> Callable[..., Awaitable[Live]]:
    async def dependency(request: Request, live: AsAnyone) -> Live:
        if request.headers.get("authorization", "").lower().startswith("bearer "):
            request.state.visitor = Visitor(role, "")
            return await authorise(request, role)
        session = request.cookies.get(COOKIE, "")
        key = await live.read(lambda connection: session_key(connection, session))
        if not key:
            raise HTTPException(401, "Sign in first.")
        csrf = hmac.new(session.encode(), b"csrf", "sha256").hexdigest()
        request.state.visitor = Visitor(await admit(live, key, Role.ADVERTISER), csrf)
        if role is Role.ADMIN:
            await admit(live, key, role)
        if request.method != "GET":
            _require_own_page(request)
            if not hmac.compare_digest(dict(await form_pairs(request)).get("csrf", "").encode(), csrf.encode()):
                raise HTTPException(403, "This form is out of date. Reload its page and try again.")
        return live

    return dependency


SignedInAdmin = Annotated[Live, Depends(_needs(Role.ADMIN))]
SignedInAdvertiser = Annotated[Live, Depends(_needs(Role.ADVERTISER))]


@router.get("/")
@router.get("/admin/")
@router.get("/advertise/")
async def go_home(request: Request, live: SignedInAdvertiser) -> Response:
    is_admin = request.state.visitor.role is Role.ADMIN
    return redirect(request, "/admin" if is_admin and own_path(request) != "/advertise/" else "/advertise")


@router.get("/sign-in")
async def show_sign_in(request: Request) -> Response:
    return page(request, "sign_in")


@router.post("/sign-in")
async def sign_in(request: Request, live: AsAnyone) -> Response:
    _require_own_page(request)
    form = await read_form(request, SignIn)
    key = digest(form.key)
    role = await admit(live, key, Role.ADVERTISER)
    home, open_to_them = ("/admin", "admin|advertise|demo") if role is Role.ADMIN else ("/advertise", "advertise")
    response = redirect(request, form.next if re.fullmatch(rf"/({open_to_them})([/?][!-~]*)?", form.next) else home)
    response.set_cookie(
        COOKIE,
        await live.write(lambda write: open_session(write, key)),
        SESSION_SECONDS,
        path=request.scope.get("root_path") or "/",
        secure=request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:"),
        httponly=True,
    )
    return response


@router.post("/sign-out")
async def sign_out(request: Request, live: SignedInAdvertiser) -> Response:
    await live.write(lambda write: close_session(write, request.cookies.get(COOKIE, "")))
    response = redirect(request, "/sign-in")
    response.delete_cookie(COOKIE, request.scope.get("root_path") or "/")
    return response


def _require_own_page(request: Request) -> None:
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise HTTPException(403, "Another site sent this form.")
