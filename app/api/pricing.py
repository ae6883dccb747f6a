"""The advertisers' routes."""

import asyncio
from typing import Annotated, Literal

import orjson
from fastapi import APIRouter, Body, Path, Query, Request, Response

from app.api.access import AsAdvertiser
from app.api.jobs import picture
from app.api.live import Live
from app.api.queries import documented_query, query_pairs, read_pairs
from app.charts.files import MEDIA_TYPES, Form
from app.charts.pricing import history_charts, policy_charts
from app.fields import TextId
from app.store.influencers import read_histories
from app.tisa import quotes
from app.tisa.campaign import plan_campaign
from app.tisa.figures import history_figures, policy_figures
from app.tisa.influencer import Influencer
from app.tisa.replies import Plan, Quote
from app.tisa.requests import CampaignRequest, PolicyQuery, PolicyRequest
from app.tisa.settling import settle

router = APIRouter(prefix="/tisa", tags=["Pricing"])

ADS = [{"id": "a", "value": 10}, {"id": "b", "value": 8}]
POLICY = Body(examples=[{"audience": 10000, "posts_per_period": 10, "growth": 20, "churn": 0.02, "ads": ADS}])
FigureForm = Annotated[Literal["json", Form], Path(alias="format")]
PICTURES: dict[int | str, dict[str, object]] = {200: {"content": {kind: {} for kind in MEDIA_TYPES.values()}}}


@router.get("/policy", response_model=Quote, openapi_extra=documented_query(PolicyQuery))
async def get_policy(request: Request, live: AsAdvertiser) -> Response:
    """How many sponsored posts to buy from an enrolled member, and at what price. "No deal" is a 200 that says why."""
    return await post_policy(read_pairs(PolicyQuery, query_pairs(request.scope["query_string"])).to_request(), live)


@router.post("/policy", response_model=Quote)
async def post_policy(request: Annotated[PolicyRequest, POLICY], live: AsAdvertiser) -> Response:
    """The same for any influencer whom you describe, with each ad in full."""
    member = await live.roster.find(live.replica, request.user)
    setup = settle(request, member)
    quotes.check(request, setup)
    task = (request, setup, member, live.settings.currency)
    return _json(quotes.quote(*task) if quotes.is_light(setup) else await live.annex.run(quotes.quote, *task))


@router.get("/influencers", response_model=list[Influencer])
async def list_influencers(
    live: AsAdvertiser, topic: Annotated[TextId | None, Query(description="Only those with this topic.")] = None
) -> Response:
    """The members who take sponsored posts, the largest audience first."""
    listed = await find_influencers(live, topic)
    return await asyncio.to_thread(lambda: _json([member.model_dump() for member in listed]))


@router.post("/campaign", response_model=Plan)
async def post_campaign(
    request: Annotated[CampaignRequest, Body(examples=[{"budget": 200, "ads": ADS}])], live: AsAdvertiser
) -> Response:
    """Choose enrolled members and their counts, for your greatest long-run value within a budget for each period."""
    return _json(await make_plan(live, request))


@router.get("/figures/followers.{format}", responses=PICTURES)
async def draw_followers(form: FigureForm, live: AsAdvertiser) -> Response:
    """The TiSA paper's figures 2 to 5, from the enrolled members' daily histories."""
    figures = await live.annex.run(history_figures, await live.read(read_histories))
    return _json(figures) if form == "json" else await picture(live, history_charts(figures), form)


@router.post("/figures/policies.{format}", responses=PICTURES)
async def draw_policies(form: FigureForm, request: Annotated[PolicyRequest, POLICY], live: AsAdvertiser) -> Response:
    """The TiSA paper's figures 6 to 8, for any parameters: TiSA against the single-shot and static baselines."""
    setup = settle(request, await live.roster.find(live.replica, request.user))
    quotes.check(request, setup)
    figures = await live.annex.run(policy_figures, request, setup)
    return _json(figures) if form == "json" else await picture(live, policy_charts(figures), form)


async def find_influencers(live: Live, topic: str | None) -> list[Influencer]:
    enrolled = (await live.roster.enrolled(live.replica)).values()
    matching = (member for member in enrolled if not topic or topic.casefold() in map(str.casefold, member.topics))
    return sorted(matching, key=lambda member: -member.audience)


async def make_plan(live: Live, request: CampaignRequest) -> Plan:
    enrolled = list((await live.roster.enrolled(live.replica)).values())
    return await live.annex.run(plan_campaign, request, enrolled, live.settings.currency)


def _json(value: object) -> Response:
    return Response(orjson.dumps(value), media_type="application/json")
