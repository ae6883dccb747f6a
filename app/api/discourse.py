"""Discourse's webhooks, and member tokens through its identity provider."""

from typing import Annotated

import orjson
from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

from app import clock
from app.api.access import AsAnyone
from app.api.live import Live
from app.api.sidebar import PRIVATE
from app.discourse import identity
from app.discourse.link import read_link, site_url, update_link
from app.discourse.webhooks import SHAPES, Receiver, is_signed
from app.errors import UserError
from app.tokens import ISSUED_SECONDS, issue_token

REFUSALS_NOTED_EVERY = 60 * clock.SECOND

router = APIRouter(tags=["Discourse"])


class SignIn(BaseModel):
    url: str
    proof: str


class IssuedToken(BaseModel):
    token: str
    expires_in: int


@router.post("/webhooks/discourse")
async def receive_webhook(
    request: Request,
    live: AsAnyone,
    kind: Annotated[str, Header(alias="X-Discourse-Event-Type")] = "",
    event: Annotated[str, Header(alias="X-Discourse-Event")] = "",
    signature: Annotated[str, Header(alias="X-Discourse-Event-Signature")] = "",
) -> dict[str, str]:
    """Keep up with the site. Each event must be signed with THREADLIFT_DISCOURSE_WEBHOOK_SECRET."""
    secret, body = live.settings.discourse_webhook_secret, await request.body()
    if not (secret and is_signed(secret, body, signature.removeprefix("sha256="))):
        await _note_refusal(live)
        if not secret:
            raise HTTPException(403, "Webhooks are refused until THREADLIFT_DISCOURSE_WEBHOOK_SECRET is set.")
        raise HTTPException(401, "The signature is wrong. Give the webhook the secret that Threadlift has.")
    payload = _read_payload(kind, body) if kind in SHAPES else None
    await live.write(lambda write: Receiver(write, live.settings.discourse_url).receive(event, payload))
    return {"status": "ignored" if payload is None else "ok"}


@router.get("/discourse/sign-in")
async def begin_sign_in(response: Response, live: AsAnyone) -> SignIn:
    """For the theme component. It fetches `url` with the header `Threadlift-Proof`, and is sent on to its token."""
    secret, own_url = _connect_secret(live), live.settings.public_url
    site = await live.read(lambda connection: site_url(connection, live.settings))
    if not (site and own_url):
        raise HTTPException(403, "Signing in is off until a site is imported and THREADLIFT_PUBLIC_URL is set.")
    response.headers.update(PRIVATE)
    return SignIn(**identity.challenge(site, secret, f"{own_url}/discourse/token")._asdict())


@router.get("/discourse/token")
async def finish_sign_in(
    response: Response,
    live: AsAnyone,
    sso: Annotated[str, Query()] = "",
    sig: Annotated[str, Query()] = "",
    proof: Annotated[str, Header(alias="Threadlift-Proof")] = "",
) -> IssuedToken:
    """Where Discourse sends the browser back to, with the member's id and groups."""
    member = identity.identify(_connect_secret(live), sso, sig, proof)
    if member is None:
        raise HTTPException(401, "Nobody is signed in to the site, or this is not its reply to this page.")
    response.headers.update(PRIVATE)
    return IssuedToken(token=issue_token(str(live.token_secret), *member), expires_in=ISSUED_SECONDS)


def _connect_secret(live: Live) -> str:
    if not live.settings.discourse_connect_secret:
        raise HTTPException(403, "Signing in is off until THREADLIFT_DISCOURSE_CONNECT_SECRET is set.")
    return live.settings.discourse_connect_secret


def _read_payload(kind: str, body: bytes) -> BaseModel | None:
    """None if the body is keyed otherwise, as plugins' events are."""
    try:
        document = orjson.loads(body)
        return SHAPES[kind].model_validate(document[kind]) if kind in document else None
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
    except (ValueError, TypeError):
        raise UserError("The body should be a JSON object. Set the webhook's content type to JSON.") from None


async def _note_refusal(live: Live) -> None:
    """For `doctor`. Seldom, so that a stranger can't keep the database busy."""
    now = clock.now()
    if now - ((await live.read(read_link)).refusal_at or 0) > REFUSALS_NOTED_EVERY:
        await live.write(lambda write: update_link(write, refusal_at=now))
