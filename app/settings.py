"""Settings, from THREADLIFT_* variables or a .env file."""

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.errors import UserError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="THREADLIFT_", env_file=".env", env_file_encoding="utf-8-sig", env_ignore_empty=True, extra="ignore"
    )

    database_url: str = "sqlite:///threadlift.db"
    window_days: float | None = Field(default=None, gt=0, le=36_500)
    currency: str = Field(default="USD", pattern="^[A-Z]{3}$")
    relearn_hours: float = Field(default=6, gt=0)
    retention_days: float = Field(default=90, gt=0, le=36_500)


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        raise UserError(f"THREADLIFT_{str(fault['loc'][0]).upper()}: {fault['msg']}.") from error
