"""Call a Discourse site's API, within half its rate limit."""

import time
from typing import Any, Self, TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError

from app.discourse.link import read_link, update_link
from app.errors import UserError
from app.settings import Settings
from app.store.database import Database

WINDOW_SECONDS = 60
ATTEMPTS = 6
REFUSALS = 30
KEY_REMEDY = "Check the address, and set THREADLIFT_DISCOURSE_API_KEY to an admin's API key with read-only scope."

Reply = TypeVar("Reply")


class Client:
    def __init__(self, url: str, settings: Settings, database: Database | None) -> None:
        """With no database, as for a few requests that change nothing, it doesn't wait its turn."""
        self.url, self.has_key = url, bool(settings.discourse_api_key)
        self.read_at_change = 0
        """The store's last change when the latest request was sent."""
        self._database, self._allowance = database, settings.discourse_rate_limit // 2
        headers = {"Accept": "application/json", "User-Agent": "Threadlift"}
        if settings.discourse_api_key:
            headers |= {"Api-Key": settings.discourse_api_key, "Api-Username": settings.discourse_api_username}
        # Redirects are not followed, since they would take the key along.
        self._http = httpx.Client(base_url=url, headers=headers, timeout=httpx.Timeout(60, connect=10))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._http.close()

    def get(self, shape: type[Reply], path: str, *within: str, **params: Any) -> Reply:
        """The part of the reply that is `within` those keys."""
        found = self.find(shape, path, *within, **params)
        if found is None:
            raise UserError(f"{self.url} refuses {path}, or is no Discourse site. {KEY_REMEDY}")
        return found

    def find(self, shape: type[Reply], path: str, *within: str, **params: Any) -> Reply | None:
        """None for what is not there, or not for us to see."""
        response = self._send(path, params)
        if response.status_code in (401, 403, 404, 410):
            return None
        if response.is_redirect:
            raise UserError(f"{self.url}{path} redirects to {response.headers.get('location')}. {KEY_REMEDY}")
        try:
            part = response.json()
            for key in within:
                part = part[key]
            return TypeAdapter(shape).validate_python(part)
        except (ValueError, LookupError, TypeError) as error:
            # Never the reply itself, which holds posts' bodies.
            field = f" at {'.'.join(map(str, error.errors()[0]['loc']))}" if isinstance(error, ValidationError) else ""
            raise UserError(
                f"{self.url}{path} gave a reply ({response.status_code}) unlike Discourse's{field}."
            ) from None

    def is_missing(self, path: str) -> bool:
        return self._send(path, {}).status_code == 404

    def _send(self, path: str, params: dict[str, Any]) -> httpx.Response:
        failures = refusals = 0
        while True:
            self._wait_turn()
            try:
                response = self._http.get(path, params=params)
            except httpx.RequestError as error:
                cause = str(error) or type(error).__name__
            else:
                if response.status_code == 429 and refusals < REFUSALS:
                    refusals, asked = refusals + 1, response.headers.get("retry-after", "")
                    time.sleep(min(int(asked), 600) if asked.isdecimal() else 10)
                    continue
                if response.status_code < 500 and response.status_code != 429:
                    return response
                cause = f"status {response.status_code}"
            failures += 1
            if failures == (ATTEMPTS if self._database else 1):
                raise UserError(
                    f"Can't read {self.url}{path} ({cause}). Nothing is lost: the next run carries on from here."
                )
            time.sleep(2**failures / 4)

    def _wait_turn(self) -> None:
        """All our processes share one allowance, through the database."""
        if self._database:
            with self._database.write() as write:
                now = time.time()
                latest = [at for at in read_link(write.connection).requests if at > now - WINDOW_SECONDS]
                turn = latest[-self._allowance] + WINDOW_SECONDS if len(latest) >= self._allowance else now
                update_link(write, requests=[*latest, turn][-self._allowance :])
            time.sleep(turn - now)
            self.read_at_change = write.number
