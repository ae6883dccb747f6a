"""Generate a forum with heavy-tailed activity and planted influence."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from app import clock
from app.arrays import Floats, Ints
from app.demo.titles import FORUMS, make_titles

FOLLOWERS = 4
POSTS_PER_THREAD = 7
POSTS_PER_MEMBER = 12


@dataclass(frozen=True)
class GeneratedForum:
    posts: pl.DataFrame
    """In the columns of an export, with `created_at` in microseconds."""
    influence: pl.DataFrame
    """The planted `source`, `target` and `weight`."""


def generate_forum(
    posts: int, *, end: int, days: float = 365, seed: int = 0, accounts: int | None = None
) -> GeneratedForum:
    """Exactly that many posts, over about that many days up to `end`. Not every account posts."""
    rng = np.random.default_rng(seed)
    members = _Members(max(accounts or posts // POSTS_PER_MEMBER, 5 * len(FORUMS)), rng)
    # More threads than needed; those past the wanted number of posts are cut off below.
    threads = 2 * posts // POSTS_PER_THREAD + 10
    forum = rng.integers(len(FORUMS), size=threads)
    started = np.sort(rng.uniform(0, 2 * days * 24, threads))

    # Each thread's content draws some members, and then each participant may draw their followers.
    drawn = np.repeat(np.arange(threads), rng.poisson(rng.lognormal(0.3, 0.9, threads)))
    joined = pl.DataFrame(
        {
            "thread": np.concatenate([np.arange(threads), drawn]),
            "member": members.choose(np.concatenate([forum, forum[drawn]])),
            "hours": np.concatenate([started, started[drawn] + _delays(rng, len(drawn))]),
        }
    )
    wave = joined = joined.unique(["thread", "member"], keep="first", maintain_order=True)
    while len(wave):
        wave = members.followers_drawn_by(wave).join(joined, on=["thread", "member"], how="anti", maintain_order="left")
        joined = pl.concat([joined, wave])
    replies = joined[np.repeat(np.arange(len(joined)), rng.geometric(0.6, len(joined)) - 1)]
    replies = replies.with_columns(pl.col("hours") + _delays(rng, len(replies)))

    rows = pl.concat([joined, replies]).sort("hours").head(posts)
    thread = pl.col("thread")
    export = rows.select(
        post_id=pl.int_range(1, pl.len() + 1).cast(pl.String),
        thread_id=(thread + 1).cast(pl.String),
        user_id=_member_id("member"),
        created_at=end - ((pl.col("hours").max() - pl.col("hours")) * 3600).cast(pl.Int64) * clock.SECOND,
        forum=pl.lit(pl.Series(list(FORUMS))).gather(pl.lit(pl.Series(forum)).gather(thread)),
        title=pl.when(thread.is_first_distinct()).then(pl.lit(make_titles(forum, rng)).gather(thread)),
    )
    return GeneratedForum(export, members.influence())


class _Members:
    """Member m's home is forum m mod the number of forums, and their followers share it."""

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._per_forum = count // len(FORUMS)
        activity = 1 / (np.arange(self._per_forum) + 3.0)
        self._cumulative = np.cumsum(activity) / activity.sum()
        homes = np.repeat(np.arange(self._per_forum * len(FORUMS)) % len(FORUMS), FOLLOWERS)
        self._followers = self._residents(homes).reshape(-1, FOLLOWERS)
        self._weights = rng.beta(1.2, 8, self._followers.shape)

    def choose(self, forums: Ints) -> Ints:
        """A member for each forum, most often one who is at home there."""
        visiting = self._rng.random(len(forums)) < 0.2
        return self._residents(np.where(visiting, self._rng.integers(len(FORUMS), size=len(forums)), forums))

    def followers_drawn_by(self, posts: pl.DataFrame) -> pl.DataFrame:
        sources = posts["member"].to_numpy()
        post, follower = np.nonzero(self._rng.random((len(posts), FOLLOWERS)) < self._weights[sources])
        drawn = posts[post].with_columns(
            member=pl.Series(self._followers[sources[post], follower]),
            hours=pl.col("hours") + _delays(self._rng, len(post)),
        )
        return drawn.unique(["thread", "member"], keep="first", maintain_order=True)

    def influence(self) -> pl.DataFrame:
        sources = np.repeat(np.arange(len(self._followers)), FOLLOWERS)
        edges = pl.DataFrame({"source": sources, "target": self._followers.ravel(), "weight": self._weights.ravel()})
        merged = edges.filter(pl.col("source") != pl.col("target")).group_by("source", "target")
        return merged.agg(weight=1 - (1 - pl.col("weight")).product()).with_columns(
            source=_member_id("source"), target=_member_id("target")
        )

    def _residents(self, forums: Ints) -> Ints:
        rank = np.searchsorted(self._cumulative, self._rng.random(len(forums))).clip(max=self._per_forum - 1)
        residents: Ints = rank * len(FORUMS) + forums
        return residents


def _member_id(column: str) -> pl.Expr:
    return pl.format("member-{}", pl.col(column) + 1)


def _delays(rng: np.random.Generator, count: int) -> Floats:
    """Hours until a reply: mostly a few, sometimes weeks."""
    return rng.lognormal(1.3, 1.6, count) + 0.02
