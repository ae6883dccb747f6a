"""The advertisers' page: choose among enrolled members, and get a plan under the default model."""

from collections.abc import Sequence
from urllib.parse import quote

import polars as pl
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError

from app.api.pricing import find_influencers, make_plan
from app.api.queries import read_pairs
from app.charts.pricing import forecast_chart
from app.errors import UserError
from app.ingest.spreadsheets import guard
from app.tisa.influencer import Influencer
from app.tisa.replies import Plan
from app.tisa.requests import CampaignRequest
from app.web.pages import message_of, page, page_router
from app.web.signing_in import SignedInAdvertiser

CSV_SCHEMA = pl.Schema(
    {
        **dict.fromkeys(["user", "name", "contact", "url", "ad"], pl.String),
        "posts": pl.Int64,
        **dict.fromkeys(["price", "cost"], pl.Float64),
        **dict.fromkeys(["currency", "period"], pl.String),
    }
)

router = page_router("/advertise")


@router.get("")
async def show_market(request: Request, live: SignedInAdvertiser) -> Response:
    enrolled, plan, status, message = await find_influencers(live, None), None, 200, ""
    if "budget" in request.query_params:
        try:
            plan = await make_plan(live, _campaign(request))
        except (RequestValidationError, UserError) as error:
            status, message = message_of(error)
    measures = {"audience": "Audience forecast", "spend": "Spend forecast"} if plan and plan["deal"] else {}
    return page(
        request,
        "advertise",
        status,
        enrolled=enrolled,
        topics=_topics(enrolled),
        ads=_ads(request) or [("", "10")],
        currency=live.settings.currency,
        plan=plan,
        # In the page, so that it is the plan that was shown.
        csv=plan and quote(_table(plan).write_csv(include_bom=True, float_precision=2)),
        message=message,
        charts=[forecast_chart(plan or {}, measure, title) for measure, title in measures.items()],
    )


def _ads(request: Request) -> list[tuple[str, str]]:
    typed = zip(request.query_params.getlist("ad"), request.query_params.getlist("value"), strict=False)
    return [(name.strip(), value) for name, value in typed if name.strip() or value]


def _campaign(request: Request) -> CampaignRequest:
    query = request.query_params
    if not all(value for _, value in _ads(request)):
        raise UserError("Give each ad its worth.")
    fields = {
        "ads": [{"id": name or f"Ad {place}", "value": value} for place, (name, value) in enumerate(_ads(request), 1)],
        "budget": query.get("budget"),
        "period": query.get("period"),
        "users": query.getlist("user") or None,
        "topics": [query["topic"]] if query.get("topic") else None,
    }
    return read_pairs(CampaignRequest, fields.items())


def _topics(enrolled: Sequence[Influencer]) -> list[str]:
    return sorted({topic.casefold() for member in enrolled for topic in member.topics})


def _table(plan: Plan) -> pl.DataFrame:
    rows = [
        {**plan, **booking, **ad, "ad": ad["id"], "cost": ad["posts"] * ad["price"]}
        for booking in plan["influencers"]
        for ad in booking["ads"]
        if ad["price"] is not None
    ]
    table = pl.DataFrame([[row[name] for name in CSV_SCHEMA] for row in rows], CSV_SCHEMA, orient="row")
    return table.with_columns(guard(pl.col(pl.String)))
