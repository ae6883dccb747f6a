"""Learn who a visitor is from Discourse's identity provider, DiscourseConnect.

No state is kept: the nonce holds its own expiry and the hash of a proof that only the asking page has. So the reply's
address, which proxies log, is of no use to anyone else.
"""

import secrets
from base64 import b64decode, b64encode
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from app import clock
from app.discourse.webhooks import is_signed, sign

NONCE_SECONDS = 120


class Challenge(NamedTuple):
    url: str
    proof: str


def challenge(site: str, secret: str, return_url: str) -> Challenge:
    proof = secrets.token_urlsafe(24)
    nonce = f"{clock.now() // clock.SECOND + NONCE_SECONDS}.{sha256(proof.encode()).hexdigest()}"
    payload = b64encode(urlencode({"nonce": nonce, "return_sso_url": return_url, "prompt": "none"}).encode())
    return Challenge(f"{site}/session/sso_provider?{urlencode({'sso': payload, 'sig': sign(secret, payload)})}", proof)


def identify(secret: str, payload: str, signature: str, proof: str) -> tuple[str, list[str]] | None:
    """The member's id and groups, or None if nobody is signed in or the reply is not the site's to this page."""
    if not is_signed(secret, payload.encode(), signature):
        return None
    fields = dict(parse_qsl(b64decode(payload).decode()))
    expiry, _, digest = fields.get("nonce", "").partition(".")
    is_current = expiry.isdecimal() and int(expiry) * clock.SECOND > clock.now()
    if not (is_current and digest == sha256(proof.encode()).hexdigest() and "external_id" in fields):
        return None
    return fields["external_id"], [group for group in fields.get("groups", "").split(",") if group]
