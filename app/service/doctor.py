"""Find the usual mistakes in a set-up."""

import os
from collections.abc import Iterator
from contextlib import closing
from difflib import get_close_matches
from typing import Literal, NamedTuple

import httpx
from dotenv import dotenv_values
from sqlalchemy import Connection

from app import clock
from app.discourse.client import Client
from app.discourse.link import read_link, site_url
from app.discourse.payloads import Category
from app.discourse.sync import connected_site
from app.errors import UserError
from app.jobs.queue import Jobs
from app.roles import Role
from app.settings import PREFIX, Settings, origin_of
from app.store.database import Database, describe_url
from app.store.forums import list_forums, undeclared_with_threads
from app.store.history import newest_post_at
from app.store.keys import roles_by_digest
from app.store.models import active_listing
from app.store.site import read_default_algorithm
from app.store.stats import QUIET_DAYS, busiest_member, count_on_offer
from app.store.workers import count_live_workers
from app.tokens import read_token

BOT_SHARE = 0.3


class Finding(NamedTuple):
    level: Literal["ok", "warning", "problem"]
    check: str
    message: str


def examine(database: Database, settings: Settings, token: str | None) -> list[Finding]:
    # Before the snapshot is opened, since DBOS may build an index that would wait for it.
    failures = _failed_jobs(database)
    with database.read() as connection:
        return [
            Finding("ok", "database", f"The database is {describe_url(database.engine.url)}."),
            *_spelling(),
            *_content(connection, settings),
            _worker(connection),
            *failures,
            *_callers(connection, settings),
            *_discourse(connection, settings),
            *_own_address(settings),
            *([_token(connection, settings, token)] if token else []),
        ]


def _spelling() -> Iterator[Finding]:
    known = [PREFIX + name.upper() for name in Settings.model_fields]
    for name in sorted({name.upper() for name in (*os.environ, *dotenv_values(".env", encoding="utf-8-sig"))}):
        if name.startswith(PREFIX) and name not in known and not name.startswith(f"{PREFIX}TEST_"):
            meant = get_close_matches(name, known, 1, 0)[0]
            yield Finding("warning", "settings", f"{name} is no setting, and is ignored. Did you mean {meant}?")


def _content(connection: Connection, settings: Settings) -> Iterator[Finding]:
    newest = newest_post_at(connection)
    if not newest:
        remedy = "Run `threadlift import`, or check the folder and THREADLIFT_DATABASE_URL."
        yield Finding("problem", "posts", f"There are no posts, so sidebars are empty. {remedy}")
        return
    if newest < clock.now() - QUIET_DAYS * clock.DAY:
        remedy = "If the forum has newer ones, send them by POST /posts, a webhook or a repeated import."
        yield Finding("warning", "posts", f"The newest post is from {clock.to_iso(newest)}. {remedy}")
    offer = count_on_offer(connection, min(newest, clock.now()))
    if undeclared := undeclared_with_threads(connection):
        message = f"No sidebar shows these forums: {', '.join(undeclared[:20])}. Use `threadlift forums set FORUM`."
        yield Finding("warning" if offer.threads else "problem", "forums", message)
    if not offer.threads:
        message = "Sidebars are empty: no thread of the last year is open and in a forum that anyone may read."
        yield Finding("problem", "threads", message)
    else:
        yield Finding("ok", "threads", f"{offer.threads:,} threads can be offered, {offer.public:,} to everyone.")
    if offer.unlinked and not settings.thread_url:
        message = f"{offer.unlinked:,} threads have no link, so the widget skips them. Set THREADLIFT_THREAD_URL."
        yield Finding("warning", "links", message)
    if offer.untitled:
        message = f"{offer.untitled:,} threads have no title, so the widget skips them. Import a title column."
        yield Finding("warning", "titles", message)
    if read_default_algorithm(connection) == "none":
        yield Finding("problem", "algorithm", "The default algorithm is `none`. PUT /admin/algorithm sets another.")
    if (busiest := busiest_member(connection)) and busiest[1] > BOT_SHARE:
        message = f"{busiest[0]!r} wrote {busiest[1]:.0%} of the newest posts. If it is a bot, mark it with --bot."
        yield Finding("warning", "bots", message)
    if model := active_listing(connection):
        pinned = " It is pinned, so scheduled relearning leaves it in place." if model["pinned"] else ""
        yield Finding("ok", "model", f"Model {model['version']} is from {model['created_at']}.{pinned}")
    else:
        yield Finding("warning", "model", "There is no model yet. A worker makes one, or run `threadlift learn`.")


def _worker(connection: Connection) -> Finding:
    if workers := count_live_workers(connection):
        return Finding("ok", "worker", f"Workers running: {workers}.")
    message = "No worker is running, so nothing is relearned or repaired. `threadlift serve` starts one."
    return Finding("warning", "worker", message)


def _failed_jobs(database: Database) -> list[Finding]:
    with closing(Jobs(database)) as jobs:
        last = [*jobs.latest(1, kind="relearn"), *jobs.latest(1, kind="sync")]
    return [
        Finding("problem", "jobs", f"The last {job['kind']} job failed: {job['error']}") for job in last if job["error"]
    ]


def _callers(connection: Connection, settings: Settings) -> Iterator[Finding]:
    if not settings.signing_secret and not {Role.FORUM, Role.ADMIN} & set(roles_by_digest(connection).values()):
        remedy = "Run `threadlift keys create --role forum`, or set THREADLIFT_TOKEN_SECRET for the widget."
        yield Finding("problem", "keys", f"Nobody may ask for a sidebar. {remedy}")
    if site_url(connection, settings) and not settings.discourse_connect_secret:
        message = "The theme component can't sign in until THREADLIFT_DISCOURSE_CONNECT_SECRET is set."
        yield Finding("warning" if settings.token_secret else "problem", "sign-in", message)
    elif settings.allowed_origins and not settings.signing_secret:
        yield Finding("problem", "tokens", "Origins are listed for the widget, but THREADLIFT_TOKEN_SECRET is not set.")
    if settings.token_secret and not settings.allowed_origins:
        message = "THREADLIFT_ALLOWED_ORIGINS is empty, so the widget works only on pages of Threadlift's own origin."
        yield Finding("warning", "origins", message)
    is_plain = (settings.public_url or "").startswith("http://")
    if is_plain and any(origin.startswith("https://") for origin in settings.allowed_origins):
        yield Finding("problem", "https", "Browsers block an http THREADLIFT_PUBLIC_URL on https pages. Use https.")


def _discourse(connection: Connection, settings: Settings) -> Iterator[Finding]:
    link, site = read_link(connection), site_url(connection, settings)
    if not (site or link.refusal_at or settings.discourse_webhook_secret or settings.discourse_connect_secret):
        return
    try:
        with Client(connected_site(connection, settings), settings, None) as client:
            categories = client.get(list[Category], "/site.json", "categories")
        yield Finding("ok", "discourse", f"{site} answers, with {len(categories):,} categories.")
    except UserError as error:
        yield Finding("problem", "discourse", str(error))
    if link.sweeps < link.sweeps_wanted:
        yield Finding("warning", "back-fill", f"The back-fill has not ended. `threadlift import {site}` resumes it.")
    if not settings.discourse_webhook_secret:
        yield Finding("problem", "webhooks", "Webhooks are refused until THREADLIFT_DISCOURSE_WEBHOOK_SECRET is set.")
    elif (link.refusal_at or 0) > (link.webhook_at or 0):
        message = "The last webhook was refused. Give it the same secret as THREADLIFT_DISCOURSE_WEBHOOK_SECRET."
        yield Finding("problem", "webhooks", message)
    elif link.webhook_at:
        yield Finding("ok", "webhooks", f"The last webhook came at {clock.to_iso(link.webhook_at)}.")
    else:
        remedy = "Check that it is active and ends in /webhooks/discourse. Discourse refuses internal addresses"
        yield Finding("problem", "webhooks", f"No webhook has come. {remedy} that allowed_internal_hosts lacks.")
    if settings.discourse_connect_secret and not settings.public_url:
        yield Finding("problem", "sign-in", "The theme component can't sign in until THREADLIFT_PUBLIC_URL is set.")
    allowed = [*settings.allowed_origins, origin_of(settings.public_url or "")]
    if settings.discourse_connect_secret and site and origin_of(site) not in allowed:
        yield Finding("problem", "origins", f"Add {origin_of(site)} to THREADLIFT_ALLOWED_ORIGINS.")


def _own_address(settings: Settings) -> Iterator[Finding]:
    if settings.public_url:
        try:
            httpx.get(f"{settings.public_url}/readyz", timeout=5).raise_for_status()
            yield Finding("ok", "address", f"{settings.public_url} is serving.")
        except httpx.HTTPError as error:
            cause = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else error
            message = f"{settings.public_url}/readyz fails from here ({cause}). Check the server and its proxy."
            yield Finding("problem", "address", message)


def _token(connection: Connection, settings: Settings, text: str) -> Finding:
    try:
        token = read_token(settings.signing_secret, text)
    except UserError as error:
        return Finding("problem", "token", str(error))
    opened = [forum["id"] for forum in list_forums(connection) if set(forum["groups"]) & set(token.groups)]
    return Finding("ok", "token", f"The token names {token.sub!r}. Its groups open: {', '.join(opened) or 'no more'}.")
