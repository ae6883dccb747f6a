"""One advertiser and one influencer: what each number of ads earns and costs in a period."""

from typing import NamedTuple

import numpy as np

from app.arrays import Floats, Ints, inner_kernel, kernel, long_kernel

TIE = 1e-12
"""Values this close, relatively, are equal. The fewer posts then win, and then the earlier ads."""


class Game(NamedTuple):
    """All is per period. Money is per 1000 followers."""

    audience: float
    posts: int
    most_ads: int
    ads: Floats
    """A row for each: value v, midpoint m and width w."""
    annoyance_cost: float
    annoyance_midpoint: float
    annoyance_width: float
    growth: float
    decay: float
    churn: float
    noise: float
    discount: float
    share: float
    floor: float
    """Under a bargain, only the member's own least price."""
    cap: float
    is_bargain: bool


class Stage(NamedTuple):
    """By how heavily followers are exposed, and then by the total number of ads K, split in the best way."""

    counts: Ints
    prices: Floats
    """Like `counts`, also by ad."""
    profit: Floats
    loss: Floats
    payment: Floats
    objective: Floats
    """What the one who chooses K gains: both sides under a bargain, or else the influencer. −∞ if K is ruled out."""


class Outcome(NamedTuple):
    """Where a way of deciding leads, in money."""

    counts: Ints
    prices: Floats
    influencer_value: float
    advertiser_value: float
    path: Floats
    """The expectations of the rows below, by period."""


AUDIENCE, SPEND, INFLUENCER, ADVERTISER = range(4)


class Solution(NamedTuple):
    policy: Outcome
    single_shot: Outcome
    static: Outcome
    max_deviation_gain: float
    details: dict[str, object]


@kernel
def s_curve(x: float, midpoint: float, width: float) -> float:
    """A logistic curve, shifted so that no ads have no effect."""
    at_zero = 1 / (1 + np.exp(midpoint / width))
    return float((1 / (1 + np.exp((midpoint - x) / width)) - at_zero) / (1 - at_zero))


@kernel
def keep(game: Game, ads: int) -> float:
    """The share of followers who stay for the next period."""
    return 1 - game.decay - game.churn * ads


@kernel
def first_best(values: Floats) -> int:
    highest = values.max()
    for position in range(len(values)):
        if values[position] >= highest - TIE * abs(highest):
            return position
    return 0


@long_kernel
def build_stage(game: Game, exposures: Floats) -> Stage:
    totals, ads = game.most_ads + 1, len(game.ads)
    shape = (len(exposures), totals)
    by_ad = (len(exposures), totals, ads)
    counts, prices = np.zeros(by_ad, np.int64), np.zeros(by_ad)
    profit, loss, payment, objective = np.zeros(shape), np.zeros(shape), np.zeros(shape), np.zeros(shape)
    earnings = np.empty((ads, totals))
    for node, exposure in enumerate(exposures):
        for ad in range(ads):
            for count in range(totals):
                earnings[ad, count] = game.ads[ad, 0] * s_curve(exposure * count, game.ads[ad, 1], game.ads[ad, 2])
        _split(earnings, profit[node], counts[node])
        for total in range(1, totals):
            annoyance = s_curve(exposure * total / game.posts, game.annoyance_midpoint, game.annoyance_width)
            lost, chosen = game.annoyance_cost * annoyance, counts[node, total]
            if _price(game, earnings, chosen, lost / total, prices[node, total])[2]:
                _split_within_limits(game, earnings, lost / total, chosen)
            earned, paid, penalty = _price(game, earnings, chosen, lost / total, prices[node, total])
            profit[node, total], loss[node, total], payment[node, total] = earned, lost, paid
            objective[node, total] = (earned if game.is_bargain else paid) - lost - penalty
    return Stage(counts, prices, profit, loss, payment, objective)


def stage_steps(game: Game) -> int:
    """About how much work `build_stage` is, for each exposure."""
    has_limits = game.is_bargain and (game.floor > 0 or game.cap < np.inf) and len(game.ads) > 1
    return len(game.ads) * game.most_ads**2 * (max(game.most_ads // 3, 1) if has_limits else 1)


@inner_kernel
def _terms(game: Game, earned: float, count: int, loss_per_post: float) -> tuple[float, float]:
    """An ad's price, and what the limits on it take from the objective.

    The advertiser alone pays to reach the floor, so that is scaled by their share of the joint gain.
    """
    if not game.is_bargain:
        return game.floor, 0.0
    bargained = game.share * earned / count + (1 - game.share) * loss_per_post
    if max(bargained, game.floor) > game.cap:
        return bargained, np.inf
    if bargained < game.floor:
        return game.floor, count * (game.floor - bargained) / (1 - game.share)
    return bargained, 0.0


@kernel
def _price(
    game: Game, earnings: Floats, counts: Ints, loss_per_post: float, prices: Floats
) -> tuple[float, float, float]:
    """Fills in `prices`. Returns what the ads earn, what they cost, and the limits' penalty."""
    earned, paid, penalty = 0.0, 0.0, 0.0
    for ad, count in enumerate(counts):
        prices[ad], more = _terms(game, earnings[ad, count], count, loss_per_post) if count else (0.0, 0.0)
        earned, paid, penalty = earned + earnings[ad, count], paid + count * prices[ad], penalty + more
    return earned, paid, penalty


@kernel
def _split_within_limits(game: Game, earnings: Floats, loss_per_post: float, counts: Ints) -> None:
    """Split the same total again, now that a floor or a cap has made some counts dearer."""
    ads, total = len(counts), counts.sum()
    if ads > 1:
        net, splits = np.zeros((ads, total + 1)), np.zeros((total + 1, ads), np.int64)
        for ad in range(ads):
            for count in range(1, total + 1):
                net[ad, count] = earnings[ad, count] - _terms(game, earnings[ad, count], count, loss_per_post)[1]
        _split(net, np.empty(total + 1), splits)
        for ad in range(ads):
            counts[ad] = splits[total, ad]


@kernel
def _split(earnings: Floats, best: Floats, counts: Ints) -> None:
    """The best split of each total, as a knapsack. S-curves defeat a greedy choice."""
    ads, totals = earnings.shape
    taken = np.zeros((ads, totals), np.int64)
    for total in range(totals):
        best[total], taken[0, total] = earnings[0, total], total
    for ad in range(1, ads):
        for total in range(totals - 1, 0, -1):
            for count in range(1, total + 1):
                if best[total - count] + earnings[ad, count] > best[total] * (1 + TIE):
                    best[total], taken[ad, total] = best[total - count] + earnings[ad, count], count
    for total in range(totals):
        left = total
        for ad in range(ads - 1, -1, -1):
            counts[total, ad] = taken[ad, left]
            left -= taken[ad, left]
