"""Who may call a route. Each route's signature says so, by the kind of `Live` that it asks for."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Security
from fastapi.security import HTTPBearer

from app.api.live import Live
from app.roles import Role
from app.store.database import UNAVAILABLE
from app.store.keys import digest

# For the API docs: `authorise` reads the header itself.
BEARER = HTTPBearer(auto_error=False, description="A key from `threadlift keys create`.")


async def authorise(request: Request, role: Role) -> Live:
    live: Live = request.app.state.live
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not key:
        raise _unauthorised("Send the header Authorization: Bearer KEY. `threadlift keys create` makes a key.")
    if not live.is_current:
        raise HTTPException(503, "The database has been out of reach for too long.", {"Retry-After": "1"})
    hashed = digest(key.strip())
    if hashed not in live.replica.roles:
        with suppress(*UNAVAILABLE):
            await live.sync()  # The key may be a moment old.
    held = live.replica.roles.get(hashed)
    if held is None:
        raise _unauthorised("The key is unknown or revoked. `threadlift keys create` makes a new one.")
    if held not in (role, Role.ADMIN):
        raise HTTPException(403, f"This route needs a key with the role {role}, and this key's role is {held}.")
    return live


def _unauthorised(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def _needs(role: Role) -> Callable[..., Awaitable[Live]]:
    async def dependency(request: Request, _: Annotated[object, Security(BEARER)]) -> Live:
        return await authorise(request, role)

    return dependency


AsForum = Annotated[Live, Depends(_needs(Role.FORUM))]
AsAdmin = Annotated[Live, Depends(_needs(Role.ADMIN))]
AsAdvertiser = Annotated[Live, Depends(_needs(Role.ADVERTISER))]
