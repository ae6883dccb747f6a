"""The site's side of sponsored posts: whom to enrol, and enrolling them."""

import datetime
from typing import Annotated, Self

import polars as pl
from fastapi import APIRouter, Body, Path, Query
from pydantic import Field, model_validator

from app import clock, limits
from app.api.access import AsAdmin, AsForum
from app.fields import Id, Link, Name, Strict, TextId
from app.store import influencers as store
from app.store.database import Write
from app.tisa.influencer import Influencer, Period
from app.tisa.requests import Followers, Money

router = APIRouter(tags=["Influencers"])

User = Annotated[TextId, Path()]
Count = Annotated[int, Field(ge=0, le=10**10)]
EXAMPLE = {
    "name": "Night train notes",
    "topics": ["rail"],
    "min_price": 5,
    "max_ads": 3,
    "history": [{"date": "2026-03-14", "followers": 5200, "posts": 4, "ads": 1}],
}


class Day(Strict):
    date: datetime.date
    followers: Count
    """At the start of the day."""
    posts: Count | None = None
    """During the day, ads included."""
    ads: Count | None = None
    """Send 0 for none. A day without it is left out when churn is fitted."""


class Enrolment(Strict):
    """What is left out stays as it was, and null clears it. Advertisers see all of this."""

    name: Name | None = None
    url: Link | None = None
    """The member's profile page."""
    topics: Annotated[list[Id], Field(max_length=limits.TAGS)] | None = None
    contact: Name | None = None
    min_price: Money | None = None
    """The least that the member takes for a post. No advertiser can override it."""
    max_ads: Annotated[int, Field(ge=0, le=limits.POSTS_PER_PERIOD)] | None = None
    """The most ads that the member posts in a `period`. No advertiser can override it."""
    period: Period | None = None
    """That of `max_ads`. Default `week`."""
    audience: Followers | None = None
    """Followers now. A later day of the history replaces it. With neither, the forum gives it."""
    posts_per_day: Annotated[float, Field(ge=0, le=limits.POSTS_PER_PERIOD)] | None = None
    """All their posts, ads included. Without it, the history gives it, or else the forum."""
    history: list[Day] = Field(default=[], max_length=limits.BATCH)
    """Added to the days already sent."""

    @model_validator(mode="after")
    def _possible_days(self) -> Self:
        dates = {day.date for day in self.history}
        if len(dates) < len(self.history):
            raise ValueError("history should name each date once")
        if any(not 0 <= _day_number(date) <= clock.now() // clock.DAY + 1 for date in dates):
            raise ValueError("history should have no date that is ahead, or before 1970")
        return self


@router.put("/influencers/{user:path}")
async def enrol_member(
    user: User, live: AsForum, enrolment: Annotated[Enrolment | None, Body(examples=[EXAMPLE])] = None
) -> Influencer:
    """Offer a member to advertisers, or update them. The reply has the estimates from their history."""
    given = enrolment or Enrolment()

    def enrol(write: Write) -> None:
        key = store.enrol(write, user, given.model_dump(exclude_unset=True, exclude={"history"}))
        days = [(key, _day_number(day.date), day.followers, day.posts, day.ads) for day in given.history]
        store.add_days(write, pl.DataFrame(days, store.DAY_SCHEMA, orient="row"))

    await live.write(enrol)
    return await live.read(lambda connection: store.find_influencer(connection, user))


@router.delete("/influencers/{user:path}", status_code=204)
async def withdraw_member(user: User, live: AsForum) -> None:
    """Take a member off the market, and delete their history."""
    await live.write(lambda write: store.withdraw(write, user))


@router.get("/admin/reach")
async def list_by_reach(live: AsAdmin, limit: Annotated[int, Query(ge=1, le=1000)] = 20) -> list[store.ReachListing]:
    """The members whose posts draw the most others in, within two steps of the influence graph."""
    graph = live.replica.state.model.graph
    return await live.read(lambda connection: store.list_by_reach(connection, graph, limit))


def _day_number(date: datetime.date) -> int:
    return (date - clock.EPOCH.date()).days
