"""Who may call a route. Each route's signature says so, by the kind of caller that it asks for."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated, NamedTuple

from fastapi import Depends, HTTPException, Request, Security
from fastapi.security import HTTPBearer

from app.api.live import Live
from app.errors import UserError
from app.roles import Role
from app.store.database import UNAVAILABLE, UnavailableError
from app.store.keys import digest
from app.tokens import Token, read_token

# For the API docs: `_credential` reads the header itself.
BEARER = HTTPBearer(auto_error=False, description="A key from `threadlift keys create`, or a member's token.")


class Caller(NamedTuple):
    live: Live
    token: Token | None
    """None for the forum's own server, which may speak for any member."""

    def require_own(self, user: str) -> None:
        if self.token and self.token.sub != user:
            raise HTTPException(403, "A member's token opens only that member's sidebar and events.")


async def current_live(request: Request) -> Live:
    live: Live = request.scope["state"]["live"]
    if not live.is_current:
        raise UnavailableError("This process is not up to date with the database.")
    return live


async def authorise(request: Request, role: Role) -> Live:
    key, live = _credential(request), await current_live(request)
    await admit(live, digest(key), role)
    return live


async def authorise_member(request: Request) -> Caller:
    """A forum key, or a member's token."""
    credential, live = _credential(request), await current_live(request)
    if "." not in credential:
        await admit(live, digest(credential), Role.FORUM)
        return Caller(live, None)
    try:
        token = read_token(live.token_secret, credential)
    except UserError as error:
        raise _unauthorised(str(error)) from error
    live.member_rate.count(token.sub)
    return Caller(live, token)


async def admit(live: Live, key_digest: str, role: Role) -> Role:
    """The key's own role, if that is this one or an admin's."""
    if key_digest not in live.replica.roles:
        with suppress(*UNAVAILABLE):
            await live.sync()  # The key may be a moment old.
    held = live.replica.roles.get(key_digest)
    if held is None:
        raise _unauthorised("The key is unknown or revoked. `threadlift keys create` makes a new one.")
    if held not in (role, Role.ADMIN):
        raise HTTPException(403, f"This needs a key with the role {role}, and this key's role is {held}.")
    if held is Role.ADVERTISER:
        live.advertiser_rate.count(key_digest)
    return held


def _credential(request: Request) -> str:
    scheme, _, credential = dict(request.scope["headers"]).get(b"authorization", b"").decode("latin-1").partition(" ")
    if scheme.lower() != "bearer" or not credential:
        raise _unauthorised("Send the header Authorization: Bearer KEY. `threadlift keys create` makes a key.")
    return str(credential).strip()


def _unauthorised(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def _needs(role: Role) -> Callable[..., Awaitable[Live]]:
    async def dependency(request: Request, _: Annotated[object, Security(BEARER)]) -> Live:
        return await authorise(request, role)

    return dependency


async def _needs_member(request: Request, _: Annotated[object, Security(BEARER)]) -> Caller:
    return await authorise_member(request)


AsAnyone = Annotated[Live, Depends(current_live)]
AsMember = Annotated[Caller, Depends(_needs_member)]
AsForum = Annotated[Live, Depends(_needs(Role.FORUM))]
AsAdmin = Annotated[Live, Depends(_needs(Role.ADMIN))]
AsAdvertiser = Annotated[Live, Depends(_needs(Role.ADVERTISER))]
