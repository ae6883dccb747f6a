"""Member tokens: short-lived JWTs that name a member and their groups."""

import time
from functools import lru_cache

import jwt
from pydantic import BaseModel, Field, ValidationError

from app import limits
from app.errors import UserError
from app.fields import Id

ALGORITHM = "HS256"
CLOCK_SKEW_SECONDS = 60
ISSUED_SECONDS = 600


class Token(BaseModel):
    sub: Id
    groups: list[Id] = Field(default=[], max_length=limits.QUERY_LIST)
    exp: float = Field(allow_inf_nan=False)


def issue_token(secret: str, user: str, groups: list[str]) -> str:
    claims = {"sub": user, "groups": groups, "exp": int(time.time()) + ISSUED_SECONDS}
    return jwt.encode(claims, jwt.Key.load(secret, ALGORITHM), ALGORITHM)


def read_token(secret: str | None, text: str) -> Token:
    if secret is None:
        raise UserError("Member tokens are off until THREADLIFT_TOKEN_SECRET is set.")
    token = _verify(secret, text)
    seconds_left = token.exp - time.time()
    if seconds_left <= 0:
        raise UserError("The token has expired. If it is new, check the clock of the server that signed it.")
    if seconds_left > limits.TOKEN_SECONDS + CLOCK_SKEW_SECONDS:
        raise UserError(f"The token's exp should be in epoch seconds, at most {limits.TOKEN_SECONDS} seconds ahead.")
    return token


@lru_cache(4096)
def _verify(secret: str, text: str) -> Token:
    try:
        # A member's id may be a number, and the expiry is checked on each use.
        claims = jwt.decode(
            text,
            jwt.Key.load(secret, ALGORITHM),
            [ALGORITHM],
            options={"verify_sub": False, "verify_exp": False},
            leeway=CLOCK_SKEW_SECONDS,
        )
        return Token.model_validate(claims)
    except jwt.InvalidTokenError as error:
        raise UserError(f"The token should be a JWT signed by HS256 with THREADLIFT_TOKEN_SECRET: {error}.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        raise UserError(f"The token's {fault['loc'][0]}: {fault['msg']}.") from error
