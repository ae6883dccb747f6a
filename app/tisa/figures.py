"""The data of the TiSA paper's figures 2 to 8."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr

from app.tisa.followers import Days, estimate, fit_trend
from app.tisa.game import ADVERTISER, INFLUENCER, Solution
from app.tisa.quotes import solve
from app.tisa.requests import PolicyRequest
from app.tisa.settling import Setup

Figures = dict[str, list[dict[str, Any]]]
POINTS = 2000


def history_figures(histories: Sequence[Days]) -> Figures:
    """Figures 2 and 3 are of members with no ads, and 4 and 5 of those with some."""
    errors, residuals, correlations = [], [np.empty(0)], []
    points: list[tuple[float, float]] = []
    for days in histories:
        if (days.ads > 0).any():
            paired, change = days.pairs()
            points += zip(paired.ads.tolist(), change.tolist(), strict=True)
            correlations += [] if (rho := estimate(days).rho) is None else [rho]
        elif len(days.day) > 2 and days.followers.any():
            left = fit_trend(days)[2]
            errors.append(float(left.std() / days.followers.mean()))
            residuals += [left / left.std()] if errors[-1] > 1e-12 else []
    pooled, edges = np.concatenate(residuals), np.linspace(-4, 4, 33)
    shares = np.histogram(pooled, edges)[0] / max(len(pooled), 1)
    bins = zip(((edges[1:] + edges[:-1]) / 2).tolist(), shares.tolist(), np.diff(ndtr(edges)).tolist(), strict=True)
    return {
        "figure_2": _cumulative("nrmse", errors),
        "figure_3": [{"residual": x, "share": share, "gaussian": normal} for x, share, normal in bins if len(pooled)],
        "figure_4": [{"ads": ads, "change": change} for ads, change in points[:: len(points) // POINTS + 1]],
        "figure_5": _cumulative("rho", correlations),
    }


def policy_figures(request: PolicyRequest, setup: Setup) -> Figures:
    """Figures 6 and 7 sum each side's discounted payoffs by period. Figure 8 moves every ad's midpoint."""
    request, game = request.model_copy(update={"solver": "exact"}), setup.game

    def named(solution: Solution) -> Any:
        return zip(("tisa", "single_shot", "static"), solution[:3], strict=True)

    def running(side: int) -> list[dict[str, Any]]:
        return [
            {"policy": name, "periods": periods, "value": value}
            for name, outcome in named(solution)
            for periods, value in enumerate(
                (outcome.path[side] * game.discount ** np.arange(outcome.path.shape[1])).cumsum().tolist(), 1
            )
        ]

    solution, thresholds = solve(request, setup, game), []
    for tenths in range(1, 10):
        ads = game.ads.copy()
        ads[:, 1] = tenths / 10 * game.posts
        thresholds += [
            {"policy": name, "threshold": tenths / 10, "value": outcome.advertiser_value}
            for name, outcome in named(solve(request, setup, game._replace(ads=ads)))
        ]
    return {"figure_6": running(INFLUENCER), "figure_7": running(ADVERTISER), "figure_8": thresholds}


def _cumulative(name: str, values: list[float]) -> list[dict[str, Any]]:
    return [{name: value, "share": rank / len(values)} for rank, value in enumerate(sorted(values), 1)]
