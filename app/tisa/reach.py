"""The payoff `reach`, under which values are affine in the audience, and so need no grid."""

from math import ceil, log

import numpy as np

from app.arrays import Floats, Ints, kernel, long_kernel
from app.tisa.game import (
    ADVERTISER,
    AUDIENCE,
    INFLUENCER,
    SPEND,
    Game,
    Outcome,
    Solution,
    Stage,
    build_stage,
    first_best,
    keep,
)


def solve_reach(game: Game, periods: int, total: int = -1) -> Solution:
    """A bargain, or the paper's simultaneous game. `total` fixes every policy's ads, as a campaign's budget does."""
    return Solution(*_solve_steady(game, periods, total), {})


def default_horizon(discount: float) -> int:
    return ceil(log(1e-6) / log(discount))


def solve_posted(game: Game, periods: int, horizon: int) -> Solution:
    """The advertiser names a price and a quota, and the influencer posts up to it."""
    stage = build_stage(game, np.ones(1))
    totals, prices, gain = _induct(game, stage, horizon)
    alone, price, _ = _induct(game._replace(discount=0.0), stage, 1)
    steady = (np.repeat(alone, horizon), np.repeat(price, horizon))

    def outcome(totals: Ints, prices: Floats, frozen: bool) -> Outcome:
        path = _follow(game, stage, totals, totals * prices, frozen)
        influencer, advertiser = (path[INFLUENCER:] @ game.discount ** np.arange(horizon)).tolist()
        today = np.full(len(game.ads), prices[0] * game.audience / 1000)
        return Outcome(stage.counts[0, totals[0]], today, influencer, advertiser, path[:, :periods])

    details: dict[str, object] = {"horizon": horizon, "settled": bool((totals[: ceil(horizon / 2)] == totals[0]).all())}
    return Solution(outcome(totals, prices, False), outcome(*steady, False), outcome(*steady, True), gain, details)


@long_kernel
def list_offers(game: Game) -> tuple[Floats, Floats]:
    """For each number of ads: this period's payment, and the advertiser's long-run value, or −∞ if it is ruled out."""
    stage = build_stage(game, np.ones(1))
    values = np.full(game.most_ads + 1, -np.inf)
    for total in range(len(values)):
        # Neither side signs for a loss.
        if stage.objective[0, total] >= 0 and stage.payment[0, total] >= stage.loss[0, total]:
            values[total] = (stage.profit[0, total] - stage.payment[0, total]) * _worth(game, total)
    return stage.payment[0] * game.audience / 1000, values


@kernel
def _worth(game: Game, total: int) -> float:
    """Of earning 1 per 1000 followers in every period, with this many ads in each."""
    followers = game.audience + game.discount * game.growth / (1 - game.discount)
    return followers / (1000 * (1 - game.discount * keep(game, total)))


@kernel
def _solve_steady(game: Game, periods: int, total: int) -> tuple[Outcome, Outcome, Outcome, float]:
    stage = build_stage(game, np.ones(1))
    objective, lasting = stage.objective[0], np.empty(game.most_ads + 1)
    for other in range(len(lasting)):
        lasting[other] = objective[other] / (1 - game.discount * keep(game, other))
    total, greedy = (first_best(lasting), first_best(objective)) if total < 0 else (total, total)
    gain = 0.0
    for other in range(len(lasting)):
        gain = max(gain, objective[other] + (game.discount * keep(game, other) - 1) * lasting[total])
    policy, single_shot = _steady(game, stage, periods, total, False), _steady(game, stage, periods, greedy, False)
    return policy, single_shot, _steady(game, stage, periods, greedy, True), gain * game.audience / 1000


@kernel
def _steady(game: Game, stage: Stage, periods: int, total: int, frozen: bool) -> Outcome:
    """The same ads for ever. A `frozen` price stays the same in money, whatever the audience."""
    worth, payment, thousands = _worth(game, total), stage.payment[0, total], game.audience / 1000
    paid = payment * (thousands / (1 - game.discount) if frozen else worth)
    return Outcome(
        stage.counts[0, total].copy(),
        stage.prices[0, total] * thousands,
        paid - stage.loss[0, total] * worth,
        stage.profit[0, total] * worth - paid,
        _follow(game, stage, np.full(periods, total), np.full(periods, payment), frozen),
    )


@kernel
def _follow(game: Game, stage: Stage, totals: Ints, payments: Floats, frozen: bool) -> Floats:
    path, audience = np.empty((4, len(totals))), game.audience
    for period, total in enumerate(totals):
        spend = payments[period] * (game.audience if frozen else audience) / 1000
        path[AUDIENCE, period], path[SPEND, period] = audience, spend
        path[INFLUENCER, period] = spend - stage.loss[0, total] * audience / 1000
        path[ADVERTISER, period] = stage.profit[0, total] * audience / 1000 - spend
        audience = keep(game, total) * audience + game.growth
    return path


@long_kernel
def _induct(game: Game, stage: Stage, horizon: int) -> tuple[Ints, Floats, float]:
    """Each period's ads and price, backwards from the last, since iterating to a fixed point can cycle."""
    profit, loss, options = stage.profit[0], stage.loss[0], game.most_ads + 1
    steepest = np.zeros(options)
    for total in range(options):
        for fewer in range(total):
            steepest[total] = max(steepest[total], (loss[total] - loss[fewer]) / (total - fewer))
    totals, prices = np.empty(horizon, np.int64), np.empty(horizon)
    offered, values = np.zeros(options), np.empty(options)
    influencer, advertiser, gain = 0.0, 0.0, 0.0  # Per 1000 followers.
    for period in range(horizon - 1, -1, -1):
        for total in range(options):
            if total:
                offered[total] = max(game.floor, steepest[total] + game.discount * game.churn * influencer)
            values[total] = profit[total] - total * offered[total] + game.discount * keep(game, total) * advertiser
            if offered[total] > game.cap:
                values[total] = -np.inf
        total = totals[period] = first_best(values)
        price = prices[period] = offered[total]
        accepted = total * price - loss[total] + game.discount * keep(game, total) * influencer
        for fewer in range(total):
            gain = max(gain, fewer * price - loss[fewer] + game.discount * keep(game, fewer) * influencer - accepted)
        influencer, advertiser, gain = accepted, values[total], max(gain, values.max() - values[total])
    return totals, prices, gain * game.audience / 1000
