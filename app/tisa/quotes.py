"""Quote for one influencer."""

from typing import cast

import numpy as np

from app import limits
from app.arrays import Floats
from app.errors import UserError
from app.tisa.exposure import Learning, solve_exposure
from app.tisa.followers import PRIOR_CHURN, PRIOR_SPREAD
from app.tisa.game import AUDIENCE, SPEND, Game, Outcome, Solution, stage_steps
from app.tisa.grid import place_nodes
from app.tisa.influencer import Influencer
from app.tisa.reach import default_horizon, solve_posted, solve_reach
from app.tisa.replies import AtChurn, Package, Quote
from app.tisa.requests import PolicyRequest, Terms
from app.tisa.settling import Setup, settle

LIGHT_WORK = 20_000
"""Steps of the knapsack, which take less time than handing the work to another process."""


def is_light(setup: Setup) -> bool:
    closed_form = setup.parameters["payoff"] == "reach" and setup.parameters["concept"] != "posted"
    return closed_form and stage_steps(setup.game) <= LIGHT_WORK


def check(request: PolicyRequest, setup: Setup) -> None:
    """Refuse at once what the model doesn't support, or what is too large."""
    game, concept, nodes = setup.game, setup.parameters["concept"], request.nodes
    if setup.parameters["payoff"] == "reach":
        if request.solver == "learning":
            raise UserError("solver: learning runs on a grid, so it needs the payoff exposure.")
    elif concept == "posted":
        raise UserError("concept: posted needs the payoff reach. Under exposure, its answer changes with the grid.")
    else:
        if isinstance(nodes, list) and (game.audience not in nodes or min(np.diff(nodes)) < 1e-3):
            raise UserError("nodes: they should be in rising order, with today's audience among them.")
        count = nodes if isinstance(nodes, int) else len(nodes)
        if count * game.posts * max(count, len(game.ads) * game.posts // 20) > limits.GRID_CELLS:
            raise UserError("posts_per_period: too many for a grid of this size. Use fewer, or fewer nodes or ads.")
    exposures = 1 if setup.parameters["payoff"] == "reach" else nodes if isinstance(nodes, int) else len(nodes)
    if exposures * stage_steps(game) > limits.STAGE_STEPS:
        raise UserError("posts_per_period: too many for these ads under a price cap or a least price. Use fewer.")
    if concept == "posted" and _horizon(request, game) * game.posts > limits.POSTED_STEPS:
        raise UserError(f"horizon: at most {limits.POSTED_STEPS // game.posts:,} periods with this many posts.")
    if concept != "posted" and request.horizon:
        raise UserError("horizon: only the concept posted has one.")


def solve(request: PolicyRequest, setup: Setup, game: Game) -> Solution:
    """`game` is the set-up's, or one near it."""
    periods = request.forecast_periods
    if setup.parameters["concept"] == "posted":
        return solve_posted(game, periods, _horizon(request, game))
    if setup.parameters["payoff"] == "reach" or game.audience < 1:
        return solve_reach(game, periods)
    nodes: Floats = place_nodes(game, request.nodes) if isinstance(request.nodes, int) else np.array(request.nodes)
    exponent = (1.0 if request.preset else 0.5) if request.step_exponent is None else request.step_exponent
    return solve_exposure(
        game, periods, nodes, Learning(request.sweeps, exponent) if request.solver == "learning" else None
    )


def quote(request: PolicyRequest, setup: Setup, member: Influencer | None, currency: str) -> Quote:
    game, ids = setup.game, setup.ad_ids
    solution = solve(request, setup, game)
    policy = package(solution.policy, ids)
    deal = any(ad["posts"] for ad in policy["ads"])
    from_member = member.audience_source if member else "default"
    reply = {
        "user": request.user,
        "period": setup.period,
        "currency": choose_currency(request, currency, enrolled=member is not None),
        "deal": deal,
        "reason": None if deal else why_not(request, setup),
        **policy,
        "baselines": {"single_shot": package(solution.single_shot, ids), "static": package(solution.static, ids)},
        "max_deviation_gain": solution.max_deviation_gain,
        "parameters": setup.parameters,
        "assumed": setup.assumed,
        "audience_source": from_member if request.audience is None else "request",
        "churn_source": churn_source(setup) if request.churn is None else "request",
        "churn_range": _churn_range(request, setup) if "churn" in setup.assumed else None,
        "degenerate": setup.parameters["concept"] == "nash",
        **solution.details,
    }
    return cast(Quote, reply)


def package(outcome: Outcome, ids: list[str]) -> Package:
    ads = zip(ids, outcome.counts.tolist(), outcome.prices.tolist(), strict=True)
    return {
        "ads": [{"id": id_, "posts": count, "price": price if count else None} for id_, count, price in ads],
        "total_cost": outcome.path.item(SPEND, 0),
        "influencer_value": outcome.influencer_value,
        "advertiser_value": outcome.advertiser_value,
        "forecast": {"audience": outcome.path[AUDIENCE].tolist(), "spend": outcome.path[SPEND].tolist()},
    }


def churn_source(setup: Setup) -> str:
    return "prior" if "churn" in setup.assumed else "history"


def choose_currency(terms: Terms, sites: str, *, enrolled: bool) -> str:
    if enrolled and terms.currency not in (None, sites):
        raise UserError(f"currency: this site's members set their prices in {sites}.")
    return terms.currency or sites


def _horizon(request: PolicyRequest, game: Game) -> int:
    return request.horizon or default_horizon(game.discount)


def _churn_range(request: PolicyRequest, setup: Setup) -> list[AtChurn]:
    game, found = setup.game, []
    request = request.model_copy(update={"solver": "exact"}) if request.solver == "learning" else request
    for churn in (0.0, min(PRIOR_CHURN + 2 * PRIOR_SPREAD, (1 - game.decay) / game.posts)):
        policy = solve(request, setup, game._replace(churn=churn)).policy
        cost, posts = policy.path.item(SPEND, 0), sum(policy.counts.tolist())
        found.append(AtChurn(churn=churn, posts=posts, total_cost=cost, advertiser_value=policy.advertiser_value))
    return found


def why_not(request: PolicyRequest, setup: Setup) -> str:
    game = setup.game

    def deals(**relaxed: float) -> bool:
        exact = request.model_copy(update={"solver": "exact"})
        return bool(solve(exact, setup, Game(**{**game._asdict(), **relaxed})).policy.counts.any())

    if not game.audience:
        return "There is no audience to reach."
    if not game.most_ads:
        return f"The member's own limit allows no ad in a {setup.period}."
    if np.isfinite(game.cap) and deals(cap=np.inf):
        return "Every worthwhile package has a price above price_cap."
    if setup.parameters["concept"] == "nash":
        return "At the price floor, no number of ads pays the influencer for the annoyance and the lost followers."
    if game.floor and deals(floor=0.0):
        return "The ads would earn less than the least price that the influencer takes."
    return (
        f"With posts_per_period at {game.posts}, even one ad would cost more in annoyance than it earns. "
        "It takes an influencer who posts more, a more valuable ad, or a longer period."
    )


def warm_up() -> None:
    """Load or compile the kernels of light quotes, so that no request waits for that."""
    request = PolicyRequest(audience=1000)
    quote(request, settle(request, None), None, "USD")
