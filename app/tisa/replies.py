"""What an advertiser is told. Money is per period unless it is a long-run value."""

from typing import Any, NotRequired

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

described = with_config(ConfigDict(use_attribute_docstrings=True))


@described
class QuotedAd(TypedDict):
    id: str
    posts: int
    price: float | None
    """Per post. Null if the ad isn't posted."""


@described
class Forecast(TypedDict):
    """By period, beginning with this one."""

    audience: list[float]
    spend: list[float]


@described
class Totals(TypedDict):
    total_cost: float
    """This period's payment."""
    influencer_value: float
    """Payments less annoyance, over all periods, discounted."""
    advertiser_value: float
    """What the ads earn less payments, over all periods, discounted."""
    forecast: Forecast


@described
class Package(Totals):
    ads: list[QuotedAd]


@described
class Baselines(TypedDict):
    single_shot: Package
    """Deciding each period as if it were the last."""
    static: Package
    """Keeping the first such period's counts and prices for ever."""


@described
class AtChurn(TypedDict):
    churn: float
    posts: int
    total_cost: float
    advertiser_value: float


@described
class Quote(Package):
    user: str | None
    period: str
    currency: str
    deal: bool
    reason: str | None
    """Why there is no deal."""
    baselines: Baselines
    max_deviation_gain: float
    """The certificate: the most that either side could gain by deviating. Zero but for rounding."""
    parameters: dict[str, Any]
    """All that were used."""
    assumed: dict[str, Any]
    """Those that came from a default, and not from you or from data."""
    audience_source: str
    """`request`, `site`, `forum` (a lower bound) or `default`."""
    churn_source: str
    """`request`, `history` or `prior`."""
    churn_range: list[AtChurn] | None
    """If churn was guessed: the quote at a low and at a high churn."""
    degenerate: bool
    """True for `nash`, whose price is always the floor."""
    horizon: NotRequired[int]
    settled: NotRequired[bool]
    """Under `posted`: whether the count stays the same for the first half of the horizon."""
    grid: NotRequired[dict[str, list[float]]]
    """Under `exposure`: the posts and both values at each audience."""
    learning_error: NotRequired[dict[str, float | None]]
    """Against the exact answer, over the whole grid."""


@described
class Booking(Package):
    user: str
    name: str | None
    url: str | None
    contact: str | None
    audience: float
    audience_source: str
    churn_source: str


@described
class Plan(Totals):
    period: str
    currency: str
    budget: float
    deal: bool
    reason: str | None
    influencers: list[Booking]
    candidates: int
    baselines: dict[str, Totals]
    """`single_shot` spends the same budget for this period's gain alone, and `static` also freezes its prices."""
    optimality_gap: float
    """At most how much more long-run value another plan could have."""
    assumed: dict[str, Any]
    """The defaults that were used for any of the chosen members."""
    notes: list[str]
