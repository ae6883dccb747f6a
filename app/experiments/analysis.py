"""Compare joins per member between arms, with intervals that hold however often the owner looks."""

from collections.abc import Sequence
from math import ceil, log, sqrt
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from app.arrays import Floats, Ints

ALPHA = 0.05
EARLIER_DAYS = 28
FEWEST_MEMBERS = 30
"""In each arm, and as many who joined a thread in all, before the normal approximation is trusted."""
NEGLIGIBLE = 0.05
"""A lift that is not worth waiting for."""

Verdict = Literal["too_early", "undecided", "better", "worse", "no_difference"]


class Subjects(NamedTuple):
    """By member."""

    arm: Ints
    days: Floats
    """Since their first request."""
    joins: Floats
    earlier_joins: Floats
    """In the EARLIER_DAYS before it."""


class Comparison(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    arm: str
    control: str
    verdict: Verdict
    summary: str
    difference: float | None = None
    """In joins per member, adjusted for earlier activity."""
    ci95: tuple[float, float] | None = None
    """With 95% confidence, every look's interval holds the truth."""
    lift: float | None = None
    """The difference as a share of the control's joins."""
    lift_ci95: tuple[float, float] | None = None
    days_left: int | None = None
    """About how much longer a verdict needs, if the lift stays as it is, or at least 5%."""


def choose_scale(earlier_joins: float) -> float:
    """The variance at which intervals begin to be tight: about two days of the site's joins. Fixed at the start."""
    return max(25.0, earlier_joins / 16)


def compare_arms(subjects: Subjects, arms: Sequence[str], scale: float, days: float) -> list[Comparison]:
    """Each arm against the control, which is `none` or else the first."""
    control = arms.index("none") if "none" in arms else 0
    others = [arm for arm in range(len(arms)) if arm != control]
    comparisons = []
    for arm in others:
        pair = Subjects(*(column[(subjects.arm == arm) | (subjects.arm == control)] for column in subjects))
        comparisons.append(_compare(pair, pair.arm == arm, arms[arm], arms[control], scale, days, ALPHA / len(others)))
    return comparisons


def _compare(
    pair: Subjects, treated: np.ndarray, arm: str, control: str, scale: float, days: float, alpha: float
) -> Comparison:
    sizes = np.array([treated.sum(), (~treated).sum()])
    if min(*sizes, np.count_nonzero(pair.joins)) < FEWEST_MEMBERS:
        summary = f"Too early: each arm needs {FEWEST_MEMBERS} members, and as many in all must join a thread."
        return Comparison(arm=arm, control=control, verdict="too_early", summary=summary)

    # A member's joins grow with their earlier rate and with their time in the experiment. Neither depends on the arm.
    design = np.stack([np.ones(len(treated)), pair.days, pair.earlier_joins, pair.days * pair.earlier_joins], axis=1)
    left = pair.joins - design @ np.linalg.lstsq(design.T @ design, design.T @ pair.joins, rcond=1e-12)[0]
    difference, base = left[treated].mean() - left[~treated].mean(), pair.joins.mean() + left[~treated].mean()
    # Joins are skewed, so a small arm's own variance is too low whenever it happens to lack a very active member.
    own = np.array([left[treated].var(ddof=1), left[~treated].var(ddof=1)])
    variances = max(own / sizes, np.maximum(left.var(ddof=design.shape[1]) / sizes, 1e-18), key=np.sum)
    margins = variances * _boundary(max(left @ left / scale, 1e-6), alpha) ** 2
    half = sqrt(margins.sum())

    low, high, matters = difference - half, difference + half, NEGLIGIBLE * base
    found = Comparison(
        arm=arm, control=control, verdict="undecided", summary="", difference=difference, ci95=(low, high)
    )
    if base > 0:
        found.lift, found.lift_ci95 = difference / base, _lift_interval(base + difference, base, margins)
    size = (
        f"{abs(found.lift):.0%}" if found.lift is not None and pair.joins[~treated].any() else f"{abs(difference):.2f}"
    )
    if low > 0:
        found.verdict, found.summary = "better", f"{arm} brings {size} more joins per member than {control}."
    elif high < 0:
        found.verdict, found.summary = "worse", f"{arm} brings {size} fewer joins per member than {control}."
    elif -matters < low and high < matters:
        found.verdict, found.summary = (
            "no_difference",
            f"{arm} and {control} are within {NEGLIGIBLE:.0%} of each other.",
        )
    else:
        found.days_left = max(ceil(days * ((half / max(abs(difference), matters, 1e-3 * half)) ** 2 - 1)), 1)
        wait = (
            "over a year, so the site may be too small to tell"
            if found.days_left > 365
            else f"about {found.days_left} more day{'s' * (found.days_left > 1)}"
        )
        found.summary = f"No clear difference between {arm} and {control} yet. A verdict needs {wait}."
    return found


def _lift_interval(treated: float, control: float, margins: Floats) -> tuple[float, float] | None:
    """Fieller's, from each mean's squared margin of error. There is none while the control's mean could be 0."""
    clearance = control**2 - margins[1]
    if clearance <= 0:
        return None
    half = sqrt(treated**2 * margins[1] + margins[0] * clearance)
    return max((treated * control - half) / clearance - 1, -1.0), (treated * control + half) / clearance - 1


def _boundary(information: float, alpha: float) -> float:
    """Robbins' normal mixture boundary, in standard errors. It takes the place of 1.96, and is seldom under 3."""
    return sqrt((1 + 1 / information) * (log(1 + information) - 2 * log(alpha)))
