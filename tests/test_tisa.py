"""Quotes against a plain version of the model, which tries every vector of counts."""

from functools import cache
from itertools import product
from math import exp

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import norm

from app.tisa import grid, quotes
from app.tisa.campaign import plan_campaign
from app.tisa.influencer import Influencer
from app.tisa.requests import CampaignRequest, PolicyRequest
from app.tisa.settling import settle


def quote(member=None, **fields):
    request = PolicyRequest(**fields)
    return quotes.quote(request, settle(request, member), member, "USD")


def between(low, high):
    return st.integers(0, 997).map(lambda step: low + (high - low) * step / 997)


ADS = st.lists(
    st.fixed_dictionaries({"value": between(1, 40), "midpoint": between(0, 3), "width": between(0.3, 2)}),
    min_size=1,
    max_size=3,
)
GAMES = st.fixed_dictionaries(
    {
        "audience": between(500, 50_000),
        "posts_per_period": st.integers(1, 6),
        "ads": ADS,
        "annoyance_cost": between(0, 40),
        "growth": between(0, 200),
        "decay": between(0, 0.02),
        "churn": between(0, 0.1),
        "noise": st.just(0.0) | between(1, 150),
        "discount": between(0.5, 0.97),
        "influencer_share": between(0.05, 0.95),
        "price_floor": between(0.01, 6),
    }
)


class Plain:
    def __init__(self, fields, payoff="reach"):
        vars(self).update(fields, payoff=payoff)
        every = product(range(self.posts_per_period + 1), repeat=len(self.ads))
        self.vectors = [counts for counts in every if sum(counts) <= self.posts_per_period]

    @staticmethod
    def curve(x, midpoint, width):
        at_zero = 1 / (1 + exp(midpoint / width))
        return (1 / (1 + exp((midpoint - x) / width)) - at_zero) / (1 - at_zero)

    def scales(self, followers):
        return (followers / 1000, 1) if self.payoff == "reach" else (self.audience / 1000, followers / self.audience)

    def profit(self, counts, followers):
        u, r = self.scales(followers)
        pairs = zip(self.ads, counts, strict=True)
        return u * sum(ad["value"] * self.curve(r * count, ad["midpoint"], ad["width"]) for ad, count in pairs)

    def loss(self, total, followers):
        u, r = self.scales(followers)
        return u * self.annoyance_cost * self.curve(r * total / self.posts_per_period, 0.7, 0.1)

    def objective(self, concept, counts, followers):
        at_floor = sum(counts) * self.scales(followers)[0] * self.price_floor
        return (self.profit(counts, followers) if concept == "bargain" else at_floor) - self.loss(
            sum(counts), followers
        )

    def tomorrow(self, total, followers):
        return (1 - self.decay - self.churn * total) * followers + self.growth


def counts_of(package):
    return tuple(ad["posts"] for ad in package["ads"])


def affine_values(fields, **more):
    """Each side's value at any audience, from the quotes at two."""
    low, high = (quote(**{**fields, **more, "audience": audience}) for audience in (1000, 2000))
    sides = ("influencer_value", "advertiser_value")
    return lambda n: np.array([low[side] + (high[side] - low[side]) * (n - 1000) / 1000 for side in sides])


@given(GAMES, st.sampled_from(["bargain", "nash"]))
def test_no_other_counts_do_better_under_reach(fields, concept):
    plain, reply, values = Plain(fields), quote(**fields, concept=concept), affine_values(fields, concept=concept)
    weights = [1, concept == "bargain"]
    for n in (plain.audience, 3 * plain.audience):
        gains = {
            counts: plain.objective(concept, counts, n)
            + (plain.discount * values(plain.tomorrow(sum(counts), n)) - values(n)) @ weights
            for counts in plain.vectors
        }
        assert [max(gains.values()), gains[counts_of(reply)]] == pytest.approx([0, 0], abs=1e-7)
    n, total = plain.audience, sum(counts_of(reply))
    paid = sum(ad["posts"] * ad["price"] for ad in reply["ads"] if ad["posts"])
    today = np.array([paid - plain.loss(total, n), plain.profit(counts_of(reply), n) - paid])
    assert today + plain.discount * values(plain.tomorrow(total, n)) == pytest.approx(values(n), abs=1e-7)
    assert reply["total_cost"] == pytest.approx(paid)
    assert reply["max_deviation_gain"] <= 1e-8 * max(1, np.abs(values(n)).sum())


@given(GAMES)
def test_a_bargain_suits_both_sides_and_beats_the_baselines(fields):
    plain, reply, values = Plain(fields), quote(**fields), affine_values(fields)
    ours, single, static = (
        np.array([row["influencer_value"], row["advertiser_value"]]) for row in (reply, *reply["baselines"].values())
    )
    assert (ours >= plain.discount * values(plain.tomorrow(0, plain.audience)) - 1e-7).all()
    assert (ours >= single - 1e-7).all()
    assert ours.sum() >= static.sum() - 1e-7
    assert ours[0] == pytest.approx(plain.influencer_share * ours.sum())


@given(GAMES, between(0, 8), between(8, 14))
def test_under_a_least_price_and_a_cap_no_other_counts_suit_the_advertiser_better(fields, least, cap):
    plain, n = Plain(fields), fields["audience"]
    member = Influencer(user="m", audience=n, audience_source="site", posts_per_day=1, min_price=least * n / 1000)

    def value(counts):
        total, gain = sum(counts), 0
        for ad, count in enumerate(counts):
            if count:
                earned = plain.profit([count * (other == ad) for other in range(len(counts))], n)
                price = (
                    plain.influencer_share * earned / count
                    + (1 - plain.influencer_share) * plain.loss(total, n) / total
                )
                gain += earned - count * max(price, member.min_price) if price <= cap * n / 1000 else -np.inf
        followers = 1 + plain.discount * plain.growth / (1 - plain.discount) / n
        return gain * followers / (1 - plain.discount * (1 - plain.decay - plain.churn * total))

    reply = quote(member, **fields, period="day", price_cap=cap)
    assert [value(counts_of(reply)), max(map(value, plain.vectors))] == pytest.approx([reply["advertiser_value"]] * 2)


@settings(max_examples=30)
@given(GAMES, st.integers(2, 40))
def test_a_posted_price_is_the_cheapest_that_buys_the_best_counts(fields, horizon):
    plain, reply = Plain(fields), quote(**fields, concept="posted", horizon=horizon)
    later, n = affine_values(fields, concept="posted", horizon=horizon - 1), fields["audience"]

    def influencer(total, price):
        return total * price - plain.loss(total, n) + plain.discount * later(plain.tomorrow(total, n))[0]

    @cache
    def cheapest(total):
        low, high = plain.price_floor * n / 1000, 1e6
        for _ in range(70):
            price = (low + high) / 2
            accepts = all(influencer(total, price) >= influencer(fewer, price) for fewer in range(total))
            low, high = (low, price) if accepts else (price, high)
        return high

    def advertiser(counts):
        total = sum(counts)
        return plain.profit(counts, n) - total * cheapest(total) + plain.discount * later(plain.tomorrow(total, n))[1]

    chosen = counts_of(reply)
    assert [max(map(advertiser, plain.vectors)), advertiser(chosen)] == pytest.approx([reply["advertiser_value"]] * 2)
    assert influencer(sum(chosen), cheapest(sum(chosen))) == pytest.approx(reply["influencer_value"], abs=1e-6)


@settings(max_examples=12)
@given(GAMES, st.sampled_from(["bargain", "nash"]))
def test_no_other_counts_do_better_at_any_node(fields, concept):
    plain, reply = Plain(fields, "exposure"), quote(**fields, payoff="exposure", concept=concept, nodes=9)
    nodes = np.array(reply["grid"]["audience"])
    values = reply["grid"]["influencer_value"] + (concept == "bargain") * np.array(reply["grid"]["advertiser_value"])

    @cache
    def expected(total, followers):
        mean = plain.tomorrow(total, followers)
        if not plain.noise:
            return np.interp(mean, nodes, values)
        kinks = np.clip((nodes - mean) / plain.noise, -9, 9)
        density = lambda z: np.interp(mean + plain.noise * z, nodes, values) * exp(-z * z / 2) * norm.pdf(0)  # noqa: E731
        return quad(density, -9, 9, points=kinks)[0]

    for n, value, posts in zip(nodes, values, reply["grid"]["posts"], strict=True):
        worth = {k: plain.objective(concept, k, n) + plain.discount * expected(sum(k), n) for k in plain.vectors}
        at_chosen_total = max(worth[counts] for counts in worth if sum(counts) == posts)
        assert [max(worth.values()), at_chosen_total] == pytest.approx([value] * 2, rel=1e-6, abs=1e-6)
    assert reply["max_deviation_gain"] <= 1e-8 * max(1, np.abs(values).max())


def dense(moves):
    chances = np.zeros((*moves.firsts.shape, len(moves.firsts)))
    for at in np.ndindex(moves.firsts.shape):
        chances[at][moves.firsts[at] :][: moves.widths[at]] = moves.weights[at][: moves.widths[at]]
    return chances


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=8)
@given(GAMES)
def test_quantecon_agrees_on_the_grid(fields):
    from quantecon.markov import DiscreteDP

    plain, reply = Plain(fields, "exposure"), quote(**fields, payoff="exposure", nodes=41)
    nodes, rewards = np.array(reply["grid"]["audience"]), np.full((41, plain.posts_per_period + 1), -np.inf)
    for (node, n), counts in product(enumerate(nodes), plain.vectors):
        rewards[node, sum(counts)] = max(rewards[node, sum(counts)], plain.objective("bargain", counts, n))
    chances = dense(grid.build_moves(settle(PolicyRequest(**fields), None).game, nodes))
    theirs = DiscreteDP(rewards, chances, plain.discount).solve("policy_iteration").v
    assert np.add(reply["grid"]["influencer_value"], reply["grid"]["advertiser_value"]) == pytest.approx(
        theirs, abs=1e-8
    )


def test_learning_nears_the_exact_answer_and_says_how_far_off_it_is():
    fields = {"preset": "paper", "nodes": 21, "solver": "learning"}
    exact = quote(preset="paper", nodes=21)
    slow, longer, quick = quote(**fields), quote(**fields, sweeps=20_000), quote(**fields, step_exponent=0.3)
    errors = [reply["learning_error"]["value"] for reply in (slow, longer, quick)]
    assert errors[0] > errors[1] > 1 > 1e-6 > errors[2]
    assert abs(slow["advertiser_value"] - exact["advertiser_value"]) <= errors[0]
    assert quick["ads"] == exact["ads"]


MEMBERS = st.fixed_dictionaries(
    {
        "audience": between(100, 20_000),
        "posts_per_day": between(0.3, 0.9),
        "min_price": st.none() | between(0, 30),
        "max_ads": st.none() | st.integers(0, 3),
    }
)


@given(st.lists(MEMBERS, min_size=1, max_size=4), between(0, 300), between(5, 30))
def test_small_campaigns_match_enumeration(profiles, budget, value):
    members = [Influencer(user=str(at), audience_source="site", **fields) for at, fields in enumerate(profiles)]
    ad = {"value": value, "midpoint": 1, "width": 1}
    plan = plan_campaign(CampaignRequest(budget=budget, ads=[ad]), members, "USD")

    def offers(member):
        n, posts, discount = member.audience, round(7 * member.posts_per_day), 0.95**7
        plain = Plain({"ads": [ad], "posts_per_period": posts, "annoyance_cost": 50})
        for total in range(min(posts, posts if member.max_ads is None else member.max_ads) + 1):
            profit, loss = plain.profit([total], n), plain.loss(total, n)
            paid = max((profit + loss) / 2, total * (member.min_price or 0))
            if profit >= paid >= loss:
                yield paid, (profit - paid) / (1 - discount * (1 - 0.002 * total))

    totals = (np.sum(choice, axis=0) for choice in product(*map(offers, members)))
    assert plan["advertiser_value"] == pytest.approx(max(worth for cost, worth in totals if cost <= budget), rel=1e-6)
    assert plan["total_cost"] <= budget
    assert plan["deal"] == (plan["reason"] is None)
