"""Estimate growth, churn and noise from a member's daily followers."""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from app.arrays import Floats

PRIOR_CHURN = 0.002
PRIOR_SPREAD = 0.002
PAIRS_FOR_CHURN = 7
PAIRS_FOR_POSTS = 14


class Days(NamedTuple):
    """In order, with any gaps. `followers` are counted at the start of the day; `ads` and `posts` may be NaN."""

    day: Floats
    followers: Floats
    ads: Floats
    posts: Floats

    def pairs(self) -> tuple["Days", Floats]:
        """The days with known ads that the next one follows without a gap, and each one's change in followers."""
        paired = np.flatnonzero((np.diff(self.day) == 1) & np.isfinite(self.ads[:-1]))
        return Days(*(column[paired] for column in self)), np.diff(self.followers)[paired]


class Estimate(BaseModel):
    """All is per day."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    days: int
    pairs: int
    """Of consecutive days. Only these are used."""
    posts: float | None
    growth: float
    decay: float
    noise: float
    churn: float
    """The fitted figure, shrunk towards the prior of 0.002."""
    churn_source: Literal["history", "prior"]
    churn_fitted: float | None = None
    churn_standard_error: float | None = None
    churn_weight: float | None = None
    """How much the fitted figure counts against the prior."""
    rho: float | None
    """Pearson's correlation of ads with the change in followers."""
    trend_slope: float | None = None
    """With the next two, the paper's equation 1: a straight line through the followers."""
    trend_intercept: float | None = None
    trend_residual: float | None = None


def fit_trend(days: Days) -> tuple[float, float, Floats]:
    """Equation 1's a, b and residuals."""
    elapsed = days.day - days.day[0]
    slope, intercept = np.polyfit(elapsed, days.followers, 1)
    return slope, intercept, days.followers - slope * elapsed - intercept


def estimate(days: Days) -> Estimate:
    paired, change = days.pairs()
    exposure = paired.followers * paired.ads
    posts = float(np.nanmean(days.posts)) if np.isfinite(days.posts).any() else None
    varies = len(change) > 1 and np.ptp(paired.ads) > 0
    churn, found = PRIOR_CHURN, {}
    noise = np.std(change + churn * exposure, ddof=1) if len(change) > 1 else 0.0
    if varies and len(change) >= PAIRS_FOR_CHURN and np.ptp(exposure) > 0:
        fitted, error, noise = _regress(change, exposure, paired.posts)
        weight = PRIOR_SPREAD**2 / (PRIOR_SPREAD**2 + error**2)
        churn = min(max(weight * fitted + (1 - weight) * PRIOR_CHURN, 0), 1 / max(round(posts or 1), 1))
        found = {"churn_fitted": fitted, "churn_standard_error": error, "churn_weight": weight}
    source: Literal["history", "prior"] = "history" if found else "prior"
    if len(days.day) > 1:
        slope, intercept, residuals = fit_trend(days)
        found |= {"trend_slope": slope, "trend_intercept": intercept, "trend_residual": np.sqrt(np.mean(residuals**2))}
    drift = change.mean() + churn * exposure.mean() if len(change) else 0.0
    return Estimate(
        days=len(days.day),
        pairs=len(change),
        posts=posts,
        growth=max(drift, 0),
        decay=min(-drift / paired.followers.mean(), 1) if drift < 0 else 0,
        noise=noise,
        churn=churn,
        churn_source=source,
        rho=np.corrcoef(paired.ads, change)[0, 1] if varies and np.ptp(change) > 0 else None,
        **found,
    )


def _regress(change: Floats, exposure: Floats, posts: Floats) -> tuple[float, float, float]:
    """κ in change = g − κ·exposure, its standard error, and σ."""
    columns = [(exposure.mean() - exposure) / exposure.std()]
    # Busy days bring both followers and ads, which hides churn.
    if np.isfinite(posts).sum() >= PAIRS_FOR_POSTS:
        columns.append(np.nan_to_num(posts - np.nanmean(posts)))
    design = np.stack(columns, axis=1)
    if np.linalg.matrix_rank(design, rtol=1e-6) < len(columns):
        design = design[:, :1]
    inverse = np.linalg.inv(design.T @ design)
    coefficients = inverse @ design.T @ change
    residuals = change - change.mean() - design @ coefficients
    noise = np.sqrt(residuals @ residuals / (len(change) - 1 - design.shape[1]))
    return coefficients[0] / exposure.std(), noise * np.sqrt(inverse[0, 0]) / exposure.std(), noise
