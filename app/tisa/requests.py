"""What an advertiser asks. Whatever is left out comes from the member's data, or else from a default."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from app import limits
from app.fields import Id, Strict
from app.tisa.influencer import Period

Money = Annotated[float, Field(ge=0, le=1e9)]
Followers = Annotated[float, Field(ge=0, le=1e10)]
Share = Annotated[float, Field(ge=0, le=1)]
Midpoint = Annotated[float, Field(ge=0, le=10_000)]
Width = Annotated[float, Field(ge=0.001, le=10_000)]


class Ad(Strict):
    id: Id | None = None
    """Your name for it. Its position, from 1, if left out."""
    value: Money | None = None
    """The most that this ad can earn you in a period, in money per 1000 followers. Default 10."""
    click_rate: Share | None = None
    """With `value_per_click`, in place of `value`: the share of followers who click, at best."""
    value_per_click: Annotated[float, Field(ge=0, le=1e6)] | None = None
    """What a click is worth to you, in money."""
    midpoint: Midpoint | None = None
    """The repeats per period at which the ad gains fastest. Default 1."""
    width: Width | None = None
    """How gradually it gains around that, in posts. Default 1."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        by_click = (self.click_rate is not None) + (self.value_per_click is not None)
        if by_click == 1 or (by_click and self.value is not None):
            raise ValueError("Give either value, or both click_rate and value_per_click")
        return self


class Terms(Strict):
    period: Period | None = None
    """What all counts, rates and money are per. Default `week` for enrolled members, and otherwise `day`."""
    currency: Annotated[str, Field(pattern="^[A-Z]{3}$")] | None = None
    """Only a label. For enrolled members it must be the site's."""
    discount: Annotated[float, Field(gt=0, le=0.9999)] | None = None
    """Today's worth of 1 paid next period. It looks about 1/(1 − discount) periods ahead. Default 0.95 a day."""
    influencer_share: Share | None = None
    """The influencer's part of the joint gain in a bargain. Default 0.5."""
    price_cap: Money | None = None
    """The most that you pay, in money per post per 1000 followers."""
    annoyance_cost: Money | None = None
    """The influencer's loss when followers are fully fed up, in money per period per 1000 followers. Default 50."""
    annoyance_midpoint: Midpoint | None = None
    """The share of posts being ads at which annoyance rises fastest. Default 0.7."""
    annoyance_width: Width | None = None
    """How gradually it rises around that, as a share of posts. Default 0.1."""
    forecast_periods: int = Field(default=12, ge=1, le=365)
    """How many periods to forecast, this one included."""


class PolicyTerms(Terms):
    user: Id | None = None
    """An enrolled member. Their data fills in what you leave out, and their own limits always hold."""
    audience: Followers | None = None
    """Followers today. Required unless you name a `user`."""
    posts_per_period: Annotated[int, Field(ge=1, le=limits.POSTS_PER_PERIOD)] | None = None
    """All the influencer's posts, which is also the most ads. Default 10."""
    growth: Followers | None = None
    """Followers gained per period. Default 0."""
    decay: Share | None = None
    """The share of followers lost per period without ads. Default 0."""
    churn: Share | None = None
    """The share of followers lost per ad posted. Default 0.002, which is a guess."""
    noise: Followers | None = None
    """The standard deviation of a period's change in followers. Default 0."""
    concept: Literal["bargain", "posted", "nash"] | None = None
    """`bargain` (default): agree on a package and share its gain. `posted`: you name a price and a quota.
    `nash`: the paper's game, whose price is always the floor."""
    payoff: Literal["reach", "exposure"] | None = None
    """`reach` (default): each follower reacts to how often they see ads. `exposure`: the paper's."""
    price_floor: Money | None = None
    """The least price, in money per post per 1000 followers. Default 0, and 0.01 for `nash`. `bargain` ignores it."""
    preset: Literal["paper"] | None = None
    """Take the defaults from the TiSA paper."""
    solver: Literal["exact", "learning"] = "exact"
    """`learning` is the paper's Algorithm 1, for `exposure`. The reply gives its error."""
    sweeps: int = Field(default=2000, ge=1, le=10**6)
    """How long `learning` runs."""
    step_exponent: Annotated[float, Field(ge=0, le=1)] | None = None
    """The step size of `learning` is t^−step_exponent. Default 0.5; the paper's 1 is much slower."""
    horizon: Annotated[int, Field(ge=1, le=200_000)] | None = None
    """How many periods a `posted` deal lasts. By default, until later ones count for a millionth."""


class _WithAds(Strict):
    ads: Annotated[list[Ad], Field(min_length=1, max_length=limits.ADS)] | None = None
    """Default: one ad, with the defaults."""

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({ad.id or str(number) for number, ad in enumerate(self.ads or [], 1)}) < len(self.ads or []):
            raise ValueError("ads should each have an id of their own")
        return self


class PolicyRequest(PolicyTerms, _WithAds):
    nodes: (
        Annotated[int, Field(ge=3, le=limits.GRID_NODES)]
        | Annotated[list[Followers], Field(min_length=2, max_length=limits.GRID_NODES)]
    ) = 201
    """For `exposure`: how many audiences the grid has, or the audiences themselves, with today's among them."""


class PolicyQuery(PolicyTerms):
    value: list[Money] = Field(default=[], max_length=limits.ADS)
    """One for each ad: the most that it can earn you in a period, in money per 1000 followers."""

    def to_request(self) -> PolicyRequest:
        given = {name: value for name, value in vars(self).items() if value is not None}
        return PolicyRequest(ads=[{"value": value} for value in given.pop("value")] or None, **given)


class CampaignRequest(Terms, _WithAds):
    budget: Annotated[float, Field(ge=0, le=1e12)]
    """The most that you pay in a period, in all."""
    users: Annotated[list[Id], Field(max_length=limits.BATCH)] | None = None
    """Choose only among these enrolled members."""
    topics: Annotated[list[Id], Field(max_length=limits.QUERY_LIST)] | None = None
    """Choose only among members with one of these topics."""
