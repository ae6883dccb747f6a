"""Put the service together."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from app import limits
from app.api import admin, edits, events, influencers, jobs, posts, pricing, problems, sidebar, status
from app.api.live import Live
from app.settings import Settings, load_settings
from app.store.database import Database


def create_app(settings: Settings | None = None) -> FastAPI:
    settings = settings or load_settings()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # A write gives up the interpreter lock some hundred times, and under load would wait 5 ms to regain it.
        sys.setswitchinterval(5e-5)
        with Database(settings.database_url) as database:
            app.state.live = live = Live(database, settings)
            async with live.following():
                yield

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
    app.add_middleware(sidebar.Shortcut)
    for module in (sidebar, events, posts, edits, pricing, influencers, admin, jobs, status):
        app.include_router(module.router, responses=problems.RESPONSES)
    app.openapi()["components"]["schemas"].update(problems.problem_schemas())
    return app
