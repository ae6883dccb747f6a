"""Simulated experiments, for the tests and the benchmark."""

from typing import NamedTuple

import numpy as np

from app.experiments.analysis import EARLIER_DAYS, Subjects, choose_scale, compare_arms

DAYS, ARRIVAL_DAYS, MEAN_RATE = 28, 10, 0.05


class Trial(NamedTuple):
    was_called: bool
    was_found: bool
    was_covered: bool


def draw_members(rng, count, spread):
    """Each one's joins a day, which are heavy-tailed, and the day of their first request."""
    return MEAN_RATE * rng.lognormal(-(spread**2) / 2, spread, count), rng.uniform(0, ARRIVAL_DAYS, count)


def fixed_size(lift, spread=1.0):
    """The members that one z-test of raw joins on the last day needs, for 80% power at 5%."""
    rng = np.random.default_rng(0)
    rates, arrivals = draw_members(rng, 10**6, spread)
    control, treated = (rng.poisson(rates * (DAYS - arrivals) * factor) for factor in (1, 1 + lift))
    return round(2 * (1.96 + 0.842) ** 2 * (control.var() + treated.var()) / (lift * control.mean()) ** 2)


def run_trial(rng, members, lift, control_share=0.5, spread=1.0, persistence=1.0):
    """With a look each day. `persistence` is the share of members whose earlier rate says anything of their present."""
    rates, arrivals = draw_members(rng, members, spread)
    earlier = rng.poisson(EARLIER_DAYS * np.where(rng.random(members) < persistence, rates, rng.permutation(rates)))
    arms, joins, looks = (rng.random(members) >= control_share).astype(int), np.zeros(members), []
    for day in range(1, DAYS + 1):
        joins += rng.poisson(rates * (1 + lift * arms) * np.clip(day - arrivals, 0, 1))
        present = arrivals < day
        subjects = Subjects(*(column[present] for column in (arms, day - arrivals, joins, earlier)))
        (look,) = compare_arms(subjects, ["none", "tabi-live"], choose_scale(earlier.sum()), day)
        looks.append(look)
    return Trial(
        any(look.verdict in ("better", "worse") for look in looks),
        any(look.verdict == "better" for look in looks),
        all(look.lift_ci95[0] <= lift <= look.lift_ci95[1] for look in looks if look.lift_ci95),
    )


def trial_rates(trials, *design, **options):
    rng = np.random.default_rng(1)
    return Trial(*np.mean([run_trial(rng, *design, **options) for _ in range(trials)], axis=0))
