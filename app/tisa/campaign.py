"""Choose influencers and their counts under a budget: a multiple-choice knapsack, solved by HiGHS."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array

from app import limits
from app.arrays import Floats, Ints
from app.errors import MissingError, UserError
from app.tisa.game import AUDIENCE, SPEND, Game, Outcome, stage_steps
from app.tisa.influencer import Influencer
from app.tisa.quotes import choose_currency, churn_source, package, why_not
from app.tisa.reach import list_offers, solve_reach
from app.tisa.replies import Booking, Plan, Totals
from app.tisa.requests import CampaignRequest, PolicyRequest
from app.tisa.settling import Setup, settle

SOLVER_SECONDS = 0.7
FEW_CHOICES, GOOD_ENOUGH = 40, 1e-3
NOTES = [
    "Audiences are taken to be disjoint: a follower of two members counts twice.",
    "The budget limits this period. Later payments follow the audience, so plan again each period.",
]


def plan_campaign(request: CampaignRequest, enrolled: Sequence[Influencer], currency: str) -> Plan:
    currency, members = choose_currency(request, currency, enrolled=True), _candidates(request, enrolled)
    terms = PolicyRequest(**request.model_dump(exclude={"budget", "users", "topics"}))
    setups = [settle(terms, member) for member in members]
    if 2 * sum(stage_steps(setup.game) for setup in setups) > limits.STAGE_STEPS:
        raise UserError("ads: too many for this many members and their posts. Narrow the choice with users or topics.")
    games = [setup.game for setup in setups]
    costs, values = _offers(games)
    totals, gap = choose(costs, values, request.budget)
    short_sighted, _ = choose(*_offers([game._replace(discount=0.0) for game in games]), request.budget)
    baselines = [
        solve_reach(games[row], request.forecast_periods, int(short_sighted[row]))
        for row in np.flatnonzero(short_sighted)
    ]

    chosen = [(members[row], setups[row], int(totals[row])) for row in np.flatnonzero(totals)]
    solutions = [solve_reach(setup.game, request.forecast_periods, total) for _, setup, total in chosen]
    bookings: list[Booking] = [
        {
            "user": member.user,
            "name": member.name,
            "url": member.url,
            "contact": member.contact,
            "audience": member.audience,
            "audience_source": member.audience_source,
            "churn_source": churn_source(setup),
            **package(solution.policy, setup.ad_ids),
        }
        for (member, setup, _), solution in zip(chosen, solutions, strict=True)
    ]
    return {
        "period": request.period or "week",
        "currency": currency,
        "budget": request.budget,
        "deal": bool(chosen),
        "reason": None if chosen else _why_not(terms, setups, costs[values > 0]),
        **_add_up([solution.policy for solution in solutions], request.forecast_periods),
        "influencers": sorted(bookings, key=lambda booking: -booking["advertiser_value"]),
        "candidates": len(members),
        "baselines": {
            name: _add_up([getattr(solution, name) for solution in baselines], request.forecast_periods)
            for name in ("single_shot", "static")
        },
        "optimality_gap": gap,
        "assumed": {name: value for _, setup, _ in chosen for name, value in setup.assumed.items()},
        "notes": NOTES,
    }


def choose(costs: Floats, values: Floats, budget: float) -> tuple[Ints, float]:
    """A column for each row, for the greatest value within the budget, and how far from it that may be.

    Column 0 is free. A price on the budget rules out most options before the solver sees them.
    """
    rows = np.arange(len(costs))
    values = np.where(costs <= budget, values, -np.inf)
    if costs[rows, values.argmax(axis=1)].sum() <= budget:
        return values.argmax(axis=1), 0.0
    width = np.flatnonzero(np.isfinite(values).any(axis=0))[-1] + 1
    costs, values = costs[:, :width], values[:, :width]

    low, price = 0.0, 1.0
    while costs[rows, (values - price * costs).argmax(axis=1)].sum() > budget:
        low, price = price, 16 * price
    for _ in range(40):
        middle = (low + price) / 2
        is_over = costs[rows, (values - middle * costs).argmax(axis=1)].sum() > budget
        low, price = (middle, price) if is_over else (low, middle)
    net = values - price * costs
    best, regrets = net.argmax(axis=1), net.max(axis=1, keepdims=True) - net
    bound = net.max(axis=1).sum() + price * budget
    _spend_the_rest(costs, values, best, budget)
    slack = bound - values[rows, best].sum()

    row_of, column_of = np.nonzero(regrets <= slack + 1e-9 * bound)
    # Among many like members, the last 0.1% is a subset sum, and not worth its time.
    tolerance = GOOD_ENOUGH if len(row_of) - len(rows) > FEW_CHOICES else 0
    if slack <= tolerance * bound:
        return best, max(float(slack), 0.0)
    one_each = csr_array((np.ones(len(row_of)), (row_of, np.arange(len(row_of)))))
    found = milp(
        -values[row_of, column_of] / bound * 1e6,
        integrality=1,
        bounds=Bounds(0, 1),
        # The solver's tolerance is absolute, so the budget is made large.
        constraints=[
            LinearConstraint(one_each, 1, 1),
            LinearConstraint(costs[row_of, column_of] / budget * 1e6, ub=1e6),
        ],
        options={"time_limit": SOLVER_SECONDS, "mip_rel_gap": tolerance},
    )
    if found.x is not None:
        solved, bound = column_of[found.x > 0.5], -found.mip_dual_bound * bound / 1e6
        if costs[rows, solved].sum() <= budget and values[rows, solved].sum() > values[rows, best].sum():
            best = solved
    return best, max(float(bound - values[rows, best].sum()), 0.0)


def _spend_the_rest(costs: Floats, values: Floats, best: Ints, budget: float) -> None:
    """By value for money and, among equals, the largest first, so that the small ones fill the gaps."""
    rows = np.arange(len(costs))
    left = (budget - costs[rows, best].sum()) * (1 - 1e-12)
    extra, gains = costs - costs[rows, best, None], values - values[rows, best, None]
    row_of, column_of = np.nonzero((gains > 0) & (extra <= left))
    extra, gains = extra[row_of, column_of], gains[row_of, column_of]
    order = np.lexsort((-extra, -(gains / np.maximum(extra, 1e-12)).round(9)))
    for row, column in zip(row_of[order].tolist(), column_of[order].tolist(), strict=True):
        more = costs[row, column] - costs[row, best[row]]
        if more <= left and values[row, column] > values[row, best[row]]:
            best[row], left = column, left - more


def _offers(games: Sequence[Game]) -> tuple[Floats, Floats]:
    options = max((game.most_ads for game in games), default=0) + 1
    costs, values = np.zeros((len(games), options)), np.full((len(games), options), -np.inf)
    for row, game in enumerate(games):
        costs[row, : game.most_ads + 1], values[row, : game.most_ads + 1] = list_offers(game)
    return costs, values


def _candidates(request: CampaignRequest, enrolled: Sequence[Influencer]) -> list[Influencer]:
    users, topics = set(request.users or ()), {topic.casefold() for topic in request.topics or ()}
    if missing := users - {member.user for member in enrolled}:
        raise MissingError(f"users: no enrolled influencer has the id {min(missing)!r}.")
    return [
        member
        for member in enrolled
        if (request.users is None or member.user in users)
        and (not topics or topics.intersection(map(str.casefold, member.topics)))
    ]


def _add_up(outcomes: list[Outcome], periods: int) -> Totals:
    path = sum((outcome.path for outcome in outcomes), np.zeros((4, periods)))
    return {
        "total_cost": path.item(SPEND, 0),
        "influencer_value": sum(outcome.influencer_value for outcome in outcomes),
        "advertiser_value": sum(outcome.advertiser_value for outcome in outcomes),
        "forecast": {"audience": path[AUDIENCE].tolist(), "spend": path[SPEND].tolist()},
    }


def _why_not(terms: PolicyRequest, setups: Sequence[Setup], worthwhile_costs: Floats) -> str:
    if not setups:
        return "No enrolled influencer matches."
    if len(worthwhile_costs):
        return f"The cheapest worthwhile package costs {worthwhile_costs.min():.2f}, which is over the budget."
    largest = max(setups, key=lambda setup: setup.game.audience)
    return "No member makes a deal. For the one with the largest audience: " + why_not(terms, largest)
