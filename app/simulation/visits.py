"""The chance δ that a member visits a thread in each time slot (the TABI paper's section 6.2)."""

from typing import NamedTuple

import numpy as np

from app.arrays import Flags, Floats
from app.errors import UserError
from app.influence.history import History
from app.simulation.parameters import Simulation

RANKS = 100
PAPERS_EXPONENT = -1.0


class RankFit(NamedTuple):
    shares: Floats
    """Of all replies, by how new their thread was: rank 1 is the forum's newest."""
    exponent: float
    is_fitted: bool


def fit_ranks(history: History, counted: Flags) -> RankFit:
    """A power law through the `counted` posts of one forum. With too few, the exponent is the paper's."""
    opened = history.openings[history.posts.thread]
    is_opening = opened == np.arange(len(opened))
    started = np.cumsum(is_opening)
    ranks = (started - started[opened])[counted & ~is_opening]
    shares = np.bincount(ranks)[:RANKS] / max(len(ranks), 1)
    seen = np.flatnonzero(shares)
    if len(seen) < 3:
        return RankFit(shares, PAPERS_EXPONENT, False)
    # Weighted by the root of each count, as rare ranks are noisy.
    slope = np.polyfit(np.log(seen + 1), np.log(shares[seen]), 1, w=np.sqrt(shares[seen]))[0]
    return RankFit(shares, float(slope), True)


def visit_chances(setting: Simulation, exponent: float) -> Floats:
    laws = {"fitted": (setting.first_visit, exponent), "power_law": (0.3, -0.6), "constant": (0.1, 0)}
    first, power = laws[setting.visits] if isinstance(setting.visits, str) else (setting.visits, 0)
    visits: Floats = np.minimum(first * np.arange(1.0, setting.slots + 1) ** power, 1)
    if setting.boost < (usual := visits[setting.slot - 1]):
        raise UserError(f"boost should be at least the chance of a visit without a sidebar, {usual:.3g}.")
    return visits
