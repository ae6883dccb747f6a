"""Compare joins per member between arms, with intervals that hold however often the owner looks."""

from collections.abc import Sequence
from math import log, sqrt
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from app.arrays import Floats, Ints

ALPHA = 0.05
EARLIER_DAYS = 28
FEWEST_MEMBERS = 30
"""In each arm, and as many who joined a thread in all, before the normal approximation is trusted."""
FEWEST_DAYS = 3
"""Before the wait for a verdict is estimated."""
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
    """About how much longer a verdict needs, if the lift stays as it is, or at least 5%. Null if over a year."""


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
        found.summary = f"No clear difference between {arm} and {control} yet."
        if days >= FEWEST_DAYS:
            narrowing = max(abs(difference), matters) / half
            found.days_left = _days_to_narrow(pair, left @ left, days, narrowing)
            found.summary += (
                f" A verdict needs about {found.days_left} more day{'s' * (found.days_left > 1)}."
                if found.days_left
                else " A difference this small would take over a year to show on this site."
            )
    return found


def _days_to_narrow(pair: Subjects, squares: float, days: float, narrowing: float) -> int | None:
    """Until the lift's interval is that share of its width. None if over a year.

    Chance in who joins averages out with time, but differences between members do so only with more members.
    """
    more, members = np.arange(1, 366), len(pair.days)
    arriving = np.count_nonzero(pair.days < days / 3) / (days / 3)
    exposure = pair.days.sum() + members * more + arriving * more**2 / 2
    by_chance = min(pair.joins.sum() / max(squares, 1e-9), 1)
    variance = by_chance * pair.days.sum() / exposure + (1 - by_chance) * members / (members + arriving * more)
    enough = more[variance <= narrowing**2]
    return int(enough[0]) if len(enough) else None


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
