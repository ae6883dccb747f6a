"""Put the service together."""

import ctypes
import platform
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from urllib.parse import unquote, urlsplit

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp, Receive, Scope, Send

from app import limits
from app.api import (
    admin,
    discourse,
    edits,
    events,
    experiments,
    influencers,
    jobs,
    posts,
    pricing,
    problems,
    sidebar,
    status,
)
from app.api.live import Live
from app.service import metrics
from app.service.observing import Observer
from app.settings import Settings, load_settings
from app.store.database import Database
from app.web.routes import add_pages

ROUTES = (sidebar, events, posts, edits, discourse, pricing, influencers, experiments, admin, jobs, status, metrics)
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8


def create_app(settings: Settings | None = None) -> FastAPI:
    settings = settings or load_settings()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Live]]:
        _tune_process()
        with Database(settings.database_url) as database:
            live = Live(database, settings)
            async with live.following():
                yield {"live": live}

    app = FastAPIOffline(
        title="Threadlift",
        summary="Personal sidebars that bring more people into a forum's discussions.",
        version=version("threadlift"),
        lifespan=lifespan,
        redoc_url=None,
        max_body_size=limits.BODY_BYTES,
        redirect_slashes=False,
    )
    problems.handle_errors(app)
    for module in ROUTES:
        app.include_router(module.router, responses=problems.RESPONSES)
    add_pages(app)
    app.openapi = partial(problems.openapi_with_problems, app)  # type: ignore[method-assign]

    app.middleware_stack = _wrap(app.build_middleware_stack(), settings)
    return app


def _tune_process() -> None:
    # A write gives up the interpreter lock some hundred times, and under load would wait 5 ms to regain it.
    sys.setswitchinterval(5e-5)
    if platform.libc_ver()[0] == "glibc":
        # Or malloc keeps what loading a model has freed, and does so for each thread that ever loads one.
        for option, value in {M_TRIM_THRESHOLD: 2**21, M_MMAP_THRESHOLD: 2**21, M_ARENA_MAX: 1}.items():
            ctypes.CDLL(None).mallopt(option, value)


def _wrap(app: ASGIApp, settings: Settings) -> ASGIApp:
    """Around FastAPI's own middleware, so that sidebars skip it, and its refusals are logged too."""
    app = sidebar.Shortcut(app)
    if origins := settings.allowed_origins:
        app = CORSMiddleware(app, origins, ["GET", "POST"], ["Authorization", "Threadlift-Proof"], max_age=7200)
    root = unquote(urlsplit(settings.public_url or "").path)
    return Observer(SubPath(app, root) if root else app)


class SubPath:
    """Serve under a sub-path. Requests may also lack it: from a proxy that strips it, or a health check."""

    def __init__(self, app: ASGIApp, root: str) -> None:
        self.app, self._root = app, root

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["root_path"] = self._root
            if not f"{scope['path']}/".startswith(f"{self._root}/"):
                scope["path"] = self._root + scope["path"]
        await self.app(scope, receive, send)
