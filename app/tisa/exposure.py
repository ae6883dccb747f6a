"""The paper's payoff, `exposure`, in which ads × followers drives both profit and annoyance."""

from typing import NamedTuple

import numpy as np

from app import limits
from app.arrays import Floats, Ints
from app.errors import UserError
from app.tisa import grid
from app.tisa.game import Game, Outcome, Solution, build_stage, first_best, s_curve


class Learning(NamedTuple):
    sweeps: int
    step_exponent: float


def solve_exposure(game: Game, periods: int, nodes: Floats, learning: Learning | None = None) -> Solution:
    thousands, discount = game.audience / 1000, game.discount
    stage, moves = build_stage(game, nodes / game.audience), grid.build_moves(game, nodes)
    rows, today = np.arange(len(nodes)), int(np.abs(nodes - game.audience).argmin())
    rewards, loss = stage.objective * thousands, stage.loss * thousands
    payment, profit = stage.payment * thousands, stage.profit * thousands

    def value(policy: Ints, paid: Floats, earned: Floats) -> Floats:
        return np.stack(
            [grid.evaluate(moves, side, discount, policy) for side in (paid - loss[rows, policy], earned - paid)]
        )

    def outcome(policy: Ints, paid: Floats, earned: Floats, values: Floats | None = None) -> Outcome:
        influencer, advertiser = (value(policy, paid, earned) if values is None else values)[:, today].tolist()
        path = (
            np.stack([nodes, paid, paid - loss[rows, policy], earned - paid])
            @ grid.follow(moves, policy, today, periods).T
        )
        choice = (today, policy[today])
        return Outcome(stage.counts[choice], stage.prices[choice] * thousands, influencer, advertiser, path)

    policy = grid.iterate_policy(moves, rewards, discount)
    values = value(policy, payment[rows, policy], profit[rows, policy])
    details: dict[str, object] = {}
    if learning:
        if learning.sweeps * moves.widths.sum() > limits.LEARNING_STEPS:
            raise UserError(f"sweeps: this grid allows at most {limits.LEARNING_STEPS // moves.widths.sum():,}.")
        exact_policy, exact = policy, values
        payoffs = np.stack([payment - loss, profit - payment])
        policy, values = grid.learn_values(moves, rewards, payoffs, game.is_bargain, discount, *learning)
        error, size = float(np.abs(values - exact).max()), float(np.abs(exact).max())
        details["learning_error"] = {
            "value": error,
            "relative": error / size if size else None,
            "counts_that_differ": int((policy != exact_policy).sum()),
        }
    details["grid"] = {
        "audience": nodes.tolist(),
        "posts": policy.tolist(),
        "influencer_value": values[0].tolist(),
        "advertiser_value": values[1].tolist(),
    }

    greedy = np.array([first_best(row) for row in rewards])
    frozen = np.full(len(nodes), greedy[today])
    frozen_profit = [
        sum(
            ad[0] * s_curve(exposure * count, ad[1], ad[2])
            for ad, count in zip(game.ads, stage.counts[today, greedy[today]], strict=True)
        )
        for exposure in nodes / game.audience
    ]
    return Solution(
        outcome(policy, payment[rows, policy], profit[rows, policy], values),
        outcome(greedy, payment[rows, greedy], profit[rows, greedy]),
        outcome(frozen, np.full(len(nodes), payment[today, greedy[today]]), thousands * np.array(frozen_profit)),
        grid.improve(moves, rewards, discount, values[0] + game.is_bargain * values[1], policy.copy()),
        details,
    )
