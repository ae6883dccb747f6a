"""A member whom the site has enrolled for sponsored posts."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from app.tisa.followers import Estimate

Period = Literal["day", "week"]
DAYS = {"day": 1, "week": 7}


class Influencer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    user: str
    name: str | None = None
    url: str | None = None
    topics: list[str] = []
    contact: str | None = None
    min_price: float | None = None
    """The least that the member takes for a post."""
    max_ads: int | None = None
    """The most ads that the member posts in a `period`."""
    period: Period = "week"
    audience: float
    audience_source: Literal["site", "forum"]
    """`forum` is a lower bound: the other members seen in the member's public threads of the last 30 days."""
    posts_per_day: float
    estimate: Estimate | None = None
    """From the daily history, if the site has sent one."""
