"""Settle each parameter: from the caller, from the member's data, or from a default, which is listed as assumed."""

from math import inf, sqrt
from typing import Any, NamedTuple

import numpy as np

from app import limits
from app.errors import UserError
from app.tisa.followers import PRIOR_CHURN
from app.tisa.game import Game
from app.tisa.influencer import DAYS, Influencer
from app.tisa.requests import Ad, PolicyRequest

DEFAULTS: dict[str, Any] = {
    "concept": "bargain",
    "payoff": "reach",
    "audience": None,
    "posts_per_period": 10,
    "growth": 0.0,
    "decay": 0.0,
    "churn": PRIOR_CHURN,
    "noise": 0.0,
    "discount": 0.95,
    "annoyance_cost": 50.0,
    "annoyance_midpoint": 0.7,
    "annoyance_width": 0.1,
    "influencer_share": 0.5,
    "price_floor": 0.0,
    "price_cap": None,
}
PAPERS = {"concept": "nash", "payoff": "exposure", "discount": 0.8, "price_cap": 1.0}
# The paper gives none of these, and our usual defaults make no deal in its game.
OURS_FOR_PAPER = {"audience": 10_000.0, "annoyance_cost": 5.0, "price_floor": 0.5}
PAPER_VALUES = (50.0, 45.0, 40.0, 35.0, 30.0)
NASH_FLOOR = 0.01


class Setup(NamedTuple):
    game: Game
    period: str
    ad_ids: list[str]
    parameters: dict[str, Any]
    assumed: dict[str, Any]


def settle(request: PolicyRequest, member: Influencer | None) -> Setup:
    period = request.period or ("week" if member else "day")
    days, is_paper = DAYS[period], request.preset == "paper"
    assumed = {**DEFAULTS, **PAPERS, **OURS_FOR_PAPER} if is_paper else DEFAULTS.copy()
    assumed["discount"] **= days
    given = {name: value for name in DEFAULTS if (value := getattr(request, name)) is not None}
    known = {**_from_data(member, days), **given} if member else given
    if member and "posts_per_period" not in given and member.posts_per_day * days < 0.5:
        assumed["posts_per_period"] = known.pop("posts_per_period")
    if not is_paper and known.get("concept") == "nash":
        assumed["price_floor"] = NASH_FLOOR
    values = {**assumed, **known}
    if values["audience"] is None:
        raise UserError("audience: give it, or name an enrolled member with user.")
    posts, is_bargain = values["posts_per_period"], values["concept"] == "bargain"
    if values["decay"] + values["churn"] * posts > 1 + 1e-12:
        if "churn" in given:
            raise UserError("churn: decay + churn × posts_per_period should be at most 1, or all followers.")
        values["churn"] = (1 - values["decay"]) / posts
    unused = "price_floor" if is_bargain else "influencer_share"
    del values[unused]
    assumed = {name: value for name, value in values.items() if name not in known and value is not None}
    if request.period is None:
        assumed["period"] = period

    floor, cap, most_ads = (
        values.get("price_floor", 0.0),
        inf if values["price_cap"] is None else values["price_cap"],
        posts,
    )
    if floor > cap:
        raise UserError("price_cap: it should be at least price_floor.")
    if not values["audience"]:
        most_ads = 0
    elif member:
        # A hair more, so that rounding never takes a price below the member's least.
        floor = max(floor, (member.min_price or 0) * 1000 / values["audience"] * (1 + 1e-15))
        most_ads = posts if member.max_ads is None else min(posts, member.max_ads * days // DAYS[member.period])

    ads = request.ads or [Ad()] * (len(PAPER_VALUES) if is_paper else 1)
    ids = [ad.id or str(number) for number, ad in enumerate(ads, 1)]
    curves = [_curve(ad, position, posts, is_paper, assumed) for position, ad in enumerate(ads)]
    game = Game(
        audience=float(values["audience"]),
        posts=posts,
        most_ads=most_ads,
        ads=np.array(curves, float),
        annoyance_cost=values["annoyance_cost"],
        annoyance_midpoint=values["annoyance_midpoint"],
        annoyance_width=values["annoyance_width"],
        growth=values["growth"],
        decay=values["decay"],
        churn=values["churn"],
        noise=values["noise"],
        discount=values["discount"],
        share=values.get("influencer_share", 0.0),
        floor=floor,
        cap=cap,
        is_bargain=is_bargain,
    )
    return Setup(game, period, ids, values, assumed)


def _from_data(member: Influencer, days: int) -> dict[str, Any]:
    posts = min(max(round(member.posts_per_day * days), 1), limits.POSTS_PER_PERIOD)
    known: dict[str, Any] = {"audience": member.audience, "posts_per_period": posts}
    if (daily := member.estimate) and daily.pairs:
        known.update(growth=days * daily.growth, decay=1 - (1 - daily.decay) ** days, noise=sqrt(days) * daily.noise)
        if daily.churn_source == "history":
            known["churn"] = daily.churn
    return known


def _curve(ad: Ad, position: int, posts: int, is_paper: bool, assumed: dict[str, Any]) -> list[float]:
    defaults = (PAPER_VALUES[position % len(PAPER_VALUES)], 0.7 * posts, 0.1 * posts) if is_paper else (10.0, 1.0, 1.0)
    value = ad.value if ad.click_rate is None else 1000 * ad.click_rate * (ad.value_per_click or 0)
    curve = []
    for name, given, default in zip(
        ("value", "midpoint", "width"), (value, ad.midpoint, ad.width), defaults, strict=True
    ):
        curve.append(default if given is None else given)
        if given is None:
            assumed[f"ads.{position}.{name}"] = default
    return curve
