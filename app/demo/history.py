"""Generate what a site gathers as it runs: sidebars shown and clicked, an experiment, and influencers' followers."""

import numpy as np
import polars as pl

from app import clock
from app.experiments.split import Split
from app.store import influencers
from app.store.bulk import insert_frame
from app.store.database import Write
from app.store.engagement import IMPRESSION_SCHEMA, add_impressions
from app.store.identities import ensure
from app.store.tables import events, members, threads
from app.store.usage import NO_EXPERIMENT, count_usage

SERVED_DAYS, EXPERIMENT_DAYS, FOLLOWED_DAYS = 90, 75, 120
ARMS = {"none": 0.5, "tabi-live": 0.5}
JOINS_LOST = 0.35
"""The planted effect: the share of their joins that members with no sidebar never make."""
VISITS_PER_POST = 6
ENROLLED = 12


def plant_lift(posts: pl.DataFrame, split: Split, start: int, rng: np.random.Generator) -> pl.DataFrame:
    """Adds each post's `arm` and `experiment`."""
    arms = {user: split.arm_of(user) for user in posts["user_id"].unique()}
    is_during = pl.col("created_at") >= start
    posts = posts.with_columns(
        arm=pl.when(is_during).then(pl.col("user_id").replace_strict(arms)).otherwise(pl.lit("tabi-live")),
        experiment=pl.when(is_during).then(split.key).otherwise(NO_EXPERIMENT),
    )
    is_lost = (pl.col("arm") == "none") & pl.col("title").is_null() & (pl.col("draw") < JOINS_LOST)
    return posts.with_columns(draw=rng.random(len(posts))).filter(~is_lost.first().over("thread_id", "user_id"))


def add_visits(write: Write, posts: pl.DataFrame, start: int, rng: np.random.Generator) -> None:
    """Members look around before they post, and sometimes click the thread that they then join."""
    recent = posts.filter(pl.col("created_at") > clock.now() - SERVED_DAYS * clock.DAY)
    visits = recent[np.repeat(np.arange(len(recent)), 1 + rng.poisson(VISITS_PER_POST, len(recent)))]
    at = pl.col("created_at") - pl.lit(rng.exponential(3 * 3600 * clock.SECOND, len(visits)).astype(np.int64))
    visits = visits.with_columns(
        at=pl.when(pl.col("experiment") != NO_EXPERIMENT).then(at.clip(start)).otherwise(at),
        request_id=pl.lit("generated"),
        algorithm="arm",
        is_fallback=False,
        model=1,
        threads=pl.lit("[]"),
    ).sort("at")
    add_impressions(write, visits.select(IMPRESSION_SCHEMA.names()).cast(IMPRESSION_SCHEMA))

    clicks = visits.filter(pl.col("arm") != "none", pl.lit(rng.random(len(visits))) < 0.08)
    # Most clicks lead to no post.
    clicked = pl.when(pl.lit(rng.random(len(clicks))) < 0.3).then("thread_id").otherwise(pl.col("thread_id").shift(25))
    clicks = clicks.with_columns(thread_id=clicked).drop_nulls("thread_id")
    clicks = clicks.with_columns(
        member=pl.col("user_id").replace_strict(ensure(write, members, clicks["user_id"])),
        thread=pl.col("thread_id").replace_strict(ensure(write, threads, clicks["thread_id"])),
        type=pl.lit("click"),
    )
    insert_frame(write.connection, events, clicks.select(events.c.keys()))
    count_usage(write, clicks, clicks=pl.len())


def enrol_influencers(write: Write, posts: pl.DataFrame, rng: np.random.Generator) -> str:
    """The busiest members, each with a history in which ads cost followers. Returns the first."""
    busiest = (
        posts.group_by("user_id").agg(pl.len(), pl.col("forum").mode().min()).sort("len", "user_id", descending=True)
    )
    today = clock.now() // clock.DAY
    for user, count, forum in busiest.head(ENROLLED).iter_rows():
        key = influencers.enrol(write, user, {"topics": [forum], "min_price": 2.0, "max_ads": int(rng.integers(3, 8))})
        followers, churn, days = count * rng.uniform(15, 40), rng.uniform(0.001, 0.006), []
        for day in range(today - FOLLOWED_DAYS, today):
            posted = int(rng.poisson(2.5))
            ads = int(rng.binomial(posted, 0.2))
            days.append((key, day, round(followers), posted, ads))
            followers *= 1 + rng.normal(0.003, 0.001) - churn * ads
        influencers.add_days(write, pl.DataFrame(days, influencers.DAY_SCHEMA, orient="row"))
    return str(busiest["user_id"][0])
