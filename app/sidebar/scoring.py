"""Turn a replay into hit rates and the spread of exposure."""

from collections.abc import Iterable
from math import sqrt
from typing import Any

import numpy as np
import polars as pl

NEW_MEMBER_POSTS = 5
Z_95 = 1.959964


def score_replay(joins: pl.DataFrame, names: Iterable[str], live_threads: int) -> dict[str, Any]:
    """`live_threads` is how many threads could have been shown."""
    is_new = pl.col("earlier_posts") < NEW_MEMBER_POSTS
    buried = joins.filter("buried")

    def hit_rates(rows: pl.DataFrame, column: str) -> dict[str, Any]:
        rows = rows.with_columns(hit=pl.col(column).list.contains(pl.col("thread")))
        return {
            **_hit_rate(rows),
            "new": _hit_rate(rows.filter(is_new)),
            "established": _hit_rate(rows.filter(~is_new)),
        }

    return {
        "joins": len(joins),
        "buried_joins": len(buried),
        "candidate_share": joins["in_candidates"].mean(),
        "algorithms": {
            name: {
                "all": hit_rates(joins, name),
                "buried": hit_rates(buried, f"{name} buried"),
                "exposure": _exposure(joins[name], live_threads),
            }
            for name in names
        },
    }


def _hit_rate(rows: pl.DataFrame) -> dict[str, Any]:
    """With Wilson's interval, widened for the likeness of one member's joins."""
    if rows.is_empty():
        return {"joins": 0, "hit_rate": None, "ci95": None}
    hits, joins = rows.group_by("member").agg(pl.col("hit").sum(), pl.len()).drop("member").to_numpy().T
    rate = float(hits.sum() / len(rows))
    variance = float(((hits - rate * joins) ** 2).sum()) / len(rows) ** 2
    independent = min(len(rows), rate * (1 - rate) / variance) if variance > 1e-15 else len(rows)
    shrink = Z_95**2 / independent
    centre, half = rate + shrink / 2, sqrt(shrink * rate * (1 - rate) + shrink**2 / 4)
    interval = [max((centre - half) / (1 + shrink), 0.0), min((centre + half) / (1 + shrink), 1.0)]
    return {"joins": len(rows), "hit_rate": rate, "ci95": interval}


def _exposure(sidebars: pl.Series, live_threads: int) -> dict[str, Any]:
    """Gini's coefficient is 0 if all threads are shown equally, and near 1 if a few get every showing."""
    counts = np.sort(sidebars.explode(empty_as_null=False).unique_counts().to_numpy()).astype(float)
    threads = max(live_threads, len(counts))
    ranks = np.arange(threads - len(counts), threads) + 1
    gini = float(2 * (ranks @ counts) / (threads * counts.sum()) - (threads + 1) / threads) if len(counts) else None
    return {"threads_shown": len(counts), "share_of_threads": len(counts) / threads, "gini": gini}


def score_table(result: dict[str, Any]) -> pl.DataFrame:
    """A row for each algorithm, kind of join and kind of member."""
    rows = [
        (name, joins, members, rates["joins"], rates["hit_rate"], *(rates["ci95"] or (None, None)))
        for name, scores in result["algorithms"].items()
        for joins in ("all", "buried")
        for members, rates in (
            ("all", scores[joins]),
            *((kind, scores[joins][kind]) for kind in ("new", "established")),
        )
    ]
    return pl.DataFrame(rows, ["algorithm", "joins", "members", "count", "hit_rate", "low", "high"], orient="row")
