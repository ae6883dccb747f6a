"""Logs as one JSON object a line or, on a terminal, as plain text."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {"request_id": request_id.get(), **getattr(record, "fields", {})}
        fields = {name: value for name, value in fields.items() if value is not None}
        trace = self.formatException(record.exc_info) if record.exc_info else None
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


def log_config(level: str) -> dict[str, Any]:
    """Libraries log only their warnings, since their other lines quote addresses and parameters."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"own": {"()": Formatter}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "own"}},
        "root": {"level": "WARNING", "handlers": ["stderr"]},
        "loggers": {
            "threadlift": {"level": level.upper()},
            "uvicorn.error": {"level": "INFO" if level == "debug" else level.upper()},
            "dbos": {"handlers": ["stderr"], "propagate": False},
        },
    }
