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
from app.store.models import ModelListing, list_models
from app.store.tables import usage
from app.store.usage import COUNTS, read_usage
from app.store.workers import count_live_workers
from app.web.pages import page, page_router
from app.web.signing_in import SignedInAdmin

CHARTED_DAYS, COUNTED_DAYS = 90, 30

router = page_router("/admin")


class Stored(NamedTuple):
    usage: pl.DataFrame
    clicks: pl.DataFrame
    model: ModelListing | None
    undeclared: list[str]
    workers: int


@router.get("")
async def show_overview(request: Request, live: SignedInAdmin) -> Response:
    today = clock.now() // clock.DAY
    stored = await live.read(lambda connection: _read(connection, today))
    await live.sync()  # So that the ledger knows every member who has clicked.
    state = live.replica.state
    activity, first_day = state.ledger.activity, int(state.now // DAY) - CHARTED_DAYS + 1
    taking_part = count_by_day(activity, first_day, CHARTED_DAYS)
    members, threads, moments = (column.to_numpy(writable=True) for column in stored.clicks)
    used = {name: np.zeros(CHARTED_DAYS, np.int64) for name in COUNTS}
    for name, counts in used.items():
        counts[stored.usage["day"].to_numpy() - today - 1] = stored.usage[name].to_numpy()

    joins, counted = taking_part[JOINS], slice(-COUNTED_DAYS, None)
    participation = {"Posts": taking_part[POSTS], "Members who posted": taking_part[POSTERS], "Joins": joins}
    sidebars = {"Sidebars shown": used["sidebars"], "Clicks": used["clicks"]}
    return page(
        request,
        "overview",
        **stored._asdict(),
        has_posts=state.now > 0,
        newest=clock.to_iso(int(state.now * clock.SECOND)),
        joins=joins[counted].sum(),
        earlier_joins=joins[-2 * COUNTED_DAYS : -COUNTED_DAYS].sum(),
        totals={name: counts[counted].sum() for name, counts in used.items()},
        followed=count_followed(activity, members, threads, np.floor(moments / clock.SECOND), DAY),
        participation=daily_chart("Participation by day", first_day, participation),
        sidebars=daily_chart("Sidebars by day", today - CHARTED_DAYS + 1, sidebars),
        algorithm=live.replica.algorithm,
        experiment=live.replica.experiment,
    )


def _read(connection: Connection, today: int) -> Stored:
    clicks = read_clicks(connection, (today - COUNTED_DAYS + 1) * clock.DAY)
    return Stored(
        read_usage(connection, "day", usage.c.day.between(today - CHARTED_DAYS + 1, today) & (usage.c.arm != "none")),
        clicks,
        next((model for model in list_models(connection) if model["active"]), None),
        undeclared_with_threads(connection),
        count_live_workers(connection),
    )
