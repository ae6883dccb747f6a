"""Logs as one JSON object a line or, on a terminal, as plain text."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from app.errors import UserError
from app.store.database import UNAVAILABLE

REPEAT_SECONDS = 10

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {"request_id": request_id.get(), **getattr(record, "fields", {})}
        fields = {name: value for name, value in fields.items() if value is not None}
        error = record.exc_info[1] if record.exc_info else None
        is_expected = isinstance(error, (UserError, *UNAVAILABLE))
        if is_expected:
            fields["cause"] = str(getattr(error, "orig", error))
        trace = self.formatException(record.exc_info) if record.exc_info and not is_expected else None
        if sys.stderr.isatty():
            words = [record.levelname, record.getMessage(), *(f"{name}={value}" for name, value in fields.items())]
            return " ".join(words) + (f"\n{trace}" if trace else "")
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": record.process,
            "message": record.getMessage(),
        }
        return json.dumps({**entry, **fields, **({"trace": trace} if trace else {})})


class Repeats(logging.Filter):
    """Lets a warning through at most every few seconds, since an outage repeats it for each request."""

    def __init__(self) -> None:
        super().__init__()
        self._said_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = record.pathname, record.lineno
        if record.levelno == logging.WARNING:
            if record.created - self._said_at.get(place, 0) < REPEAT_SECONDS:
                return False
            self._said_at[place] = record.created
        return True


def log_config(level: str) -> dict[str, Any]:
    """Libraries log only their warnings, since their other lines quote addresses and parameters."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"own": {"()": Formatter}},
        "filters": {"repeats": {"()": Repeats}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "own", "filters": ["repeats"]}},
        "root": {"level": "WARNING", "handlers": ["stderr"]},
        "loggers": {
            "threadlift": {"level": level.upper()},
            "uvicorn.error": {"level": "INFO" if level == "debug" else level.upper()},
            "dbos": {"handlers": ["stderr"], "propagate": False},
        },
    }
