"""Settings, from THREADLIFT_* variables or a .env file."""

import hmac
import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.errors import UserError
from app.fields import LINK

PREFIX = "THREADLIFT_"


def site_address(text: str) -> str:
    if not re.fullmatch(r"(?i:https?)://[^\s/?#@]+(/[^\s?#]*)?", text):
        raise ValueError("Should be an address such as https://forum.example, with no password or query")
    return text.rstrip("/")


def origin_of(address: str) -> str:
    """As a browser sends it."""
    parts = urlsplit(address.lower())
    return f"{parts.scheme}://{parts.netloc.removesuffix(':443' if parts.scheme == 'https' else ':80')}"


def _template(text: str) -> str:
    if "{thread_id}" not in text or not re.fullmatch(LINK, text):
        raise ValueError("Should be an address with {thread_id} in it, such as https://forum.example/t/{thread_id}")
    return text


Address = Annotated[str, AfterValidator(site_address)]
Secret = Annotated[str | None, Field(repr=False)]
Origins = Annotated[
    list[Annotated[Address, AfterValidator(origin_of)]],
    NoDecode,
    BeforeValidator(lambda text: re.findall(r"[^\s,\[\]\"]+", text) if isinstance(text, str) else text),
]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_file=".env", env_file_encoding="utf-8-sig", env_ignore_empty=True, extra="ignore"
    )

    database_url: str = Field(default="sqlite:///threadlift.db", repr=False)
    public_url: Address | None = None
    thread_url: Annotated[str, AfterValidator(_template)] | None = None
    allowed_origins: Origins = []
    token_secret: Secret = Field(default=None, min_length=32)
    discourse_url: Address | None = None
    discourse_api_key: Secret = Field(default=None, pattern="^[!-~]+$")
    discourse_api_username: str = Field(default="system", pattern="^[!-~]+$")
    discourse_rate_limit: int = Field(default=60, ge=2)
    discourse_webhook_secret: Secret = None
    discourse_connect_secret: Secret = Field(default=None, min_length=32)
    sync_minutes: float = Field(default=15, gt=0)
    window_days: float | None = Field(default=None, gt=0, le=36_500)
    currency: str = Field(default="USD", pattern="^[A-Z]{3}$")
    relearn_hours: float = Field(default=6, gt=0)
    retention_days: float = Field(default=90, gt=0, le=36_500)
    advertiser_rate_limit: int = Field(default=6000, ge=1)
    member_rate_limit: int = Field(default=600, ge=1)
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    @property
    def signing_secret(self) -> str | None:
        """That of member tokens. With DiscourseConnect we sign them ourselves, so it needn't be set."""
        if self.token_secret or not self.discourse_connect_secret:
            return self.token_secret
        return hmac.new(self.discourse_connect_secret.encode(), b"member tokens", "sha256").hexdigest()


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        message = fault["msg"].removeprefix("Value error, ")
        raise UserError(f"{PREFIX}{str(fault['loc'][0]).upper()}: {message}.") from None
