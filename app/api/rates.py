"""Limit how often each caller may ask. Every API process counts for itself."""

import time

from fastapi import HTTPException


class RateLimit:
    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._minute = 0.0
        self._counts: dict[str, int] = {}

    def count(self, caller: str) -> None:
        minute, seconds = divmod(time.monotonic(), 60)
        if minute != self._minute:
            self._minute, self._counts = minute, {}
        self._counts[caller] = count = self._counts.get(caller, 0) + 1
        if count > self._per_minute:
            wait = {"Retry-After": str(60 - int(seconds))}
            raise HTTPException(429, f"The limit is {self._per_minute:,} requests a minute.", wait)
