"""The dashboard's first page."""

from typing import NamedTuple

import numpy as np
import polars as pl
from fastapi import Request, Response
from sqlalchemy import Connection

from app import clock
from app.charts.site import daily_chart
from app.influence.history import DAY
from app.sidebar.participation import JOINS, POSTERS, POSTS, count_by_day, count_followed
from app.store.engagement import read_clicks
from app.store.forums import undeclared_with_threads
from app.store.models import ModelListing, active_listing
from app.store.stats import QUIET_DAYS
from app.store.tables import usage
from app.store.usage import COUNTS, read_usage
from app.store.workers import count_live_workers
from app.web.pages import page, page_router
from app.web.signing_in import SignedInAdmin

COUNTED_DAYS = 30

router = page_router("/admin")


class Stored(NamedTuple):
    usage: pl.DataFrame
    clicks: pl.DataFrame
    model: ModelListing | None
    undeclared: list[str]
    workers: int


@router.get("")
async def show_overview(request: Request, live: SignedInAdmin) -> Response:
    today, days = clock.now() // clock.DAY, 365 if request.query_params.get("days") == "365" else 90
    stored = await live.read(lambda connection: _read(connection, today, days))
    await live.sync()  # So that the ledger knows every member who has clicked.
    state = live.replica.state
    activity, first_day = state.ledger.activity, int(state.now // DAY) - days + 1
    taking_part = count_by_day(activity, first_day, days)
    members, threads, moments = (column.to_numpy(writable=True) for column in stored.clicks)
    used = {name: np.zeros(days, np.int64) for name in COUNTS}
    for name, counts in used.items():
        counts[stored.usage["day"].to_numpy() - today - 1] = stored.usage[name].to_numpy()

    joins, counted = taking_part[JOINS], slice(-COUNTED_DAYS, None)
    participation = {"Posts": taking_part[POSTS], "Members who posted": taking_part[POSTERS], "Joins": joins}
    sidebars = {"Sidebars shown": used["sidebars"], "Clicks": used["clicks"]}
    return page(
        request,
        "overview",
        **stored._asdict(),
        days=days,
        is_quiet=state.now < state.real_now - QUIET_DAYS * DAY,
        has_posts=state.now > 0,
        newest=clock.to_iso(int(state.now * clock.SECOND)),
        joins=joins[counted].sum(),
        earlier_joins=joins[-2 * COUNTED_DAYS : -COUNTED_DAYS].sum(),
        totals={name: counts[counted].sum() for name, counts in used.items()},
        followed=count_followed(activity, members, threads, np.floor(moments / clock.SECOND), DAY),
        participation=daily_chart("Participation by day", first_day, participation),
        sidebars=daily_chart("Sidebars by day", today - days + 1, sidebars),
        algorithm=live.replica.algorithm,
        experiment=live.replica.experiment,
    )


def _read(connection: Connection, today: int, days: int) -> Stored:
    clicks = read_clicks(connection, (today - COUNTED_DAYS + 1) * clock.DAY)
    return Stored(
        read_usage(connection, "day", usage.c.day.between(today - days + 1, today) & (usage.c.arm != "none")),
        clicks,
        active_listing(connection),
        undeclared_with_threads(connection),
        count_live_workers(connection),
    )
