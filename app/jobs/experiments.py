"""Report on an experiment, in three steps: the store's part, the ledger's, and the sums."""

from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict
from sqlalchemy import Connection

from app import clock
from app.experiments.analysis import EARLIER_DAYS, Comparison, Subjects, choose_scale, compare_arms
from app.influence.history import DAY
from app.sidebar.activity import Activity
from app.sidebar.participation import JOINS, count_by_day, count_joins
from app.store.experiments import Record, read_subjects
from app.store.tables import usage
from app.store.usage import read_usage

NOTES = [
    "Influence crosses arms: a member who is drawn into a thread draws in others, whatever their arm. "
    "That tends to understate the lift.",
    "Every member counts from their first request, whether or not they looked at the sidebar.",
]


class Arm(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    share: float
    members: int
    joins: int
    joins_per_member: float | None
    sidebars: int
    clicks: int
    click_rate: float | None
    """Clicks per sidebar."""


class Listing(BaseModel):
    id: str
    name: str | None
    status: Literal["running", "stopped"]
    started_at: str
    stopped_at: str | None
    adopted: str | None
    shares: dict[str, float]


class Report(Listing):
    days: float
    verdict: str
    arms: dict[str, Arm]
    comparisons: list[Comparison]
    notes: list[str] = NOTES

    def findings(self) -> dict[str, Any]:
        """What is kept when the experiment stops."""
        ended = {"days_left": None, "summary": "It was stopped before it reached a verdict."}
        comparisons = [
            one.model_copy(update=ended) if one.verdict in ("too_early", "undecided") else one
            for one in self.comparisons
        ]
        final = self.model_copy(update={"comparisons": comparisons, "verdict": _verdict(comparisons)})
        return final.model_dump(include={"days", "verdict", "arms", "comparisons"})


class Observed(NamedTuple):
    record: Record
    subjects: pl.DataFrame
    usage: pl.DataFrame
    until: int


def scale_for(activity: Activity, start: int) -> float:
    return choose_scale(count_by_day(activity, start // clock.DAY - EARLIER_DAYS, EARLIER_DAYS + 1)[JOINS].sum())


def observe(connection: Connection, record: Record) -> Observed:
    used = read_usage(connection, "arm", usage.c.experiment == record.key)
    return Observed(record, read_subjects(connection, record.key), used, clock.now())


def count_outcomes(observed: Observed, activity: Activity) -> Subjects:
    """The ledger must know every member who was observed."""
    members, arms, first_at = (column.to_numpy(writable=True) for column in observed.subjects)
    first, until = first_at / clock.SECOND, observed.until / clock.SECOND
    # Forums' clocks give whole seconds, and run a little ahead of ours.
    joins = count_joins(activity, members, np.floor(first), np.full(len(members), np.inf))
    earlier = count_joins(activity, members, first - EARLIER_DAYS * DAY, np.floor(first))
    return Subjects(arms, np.maximum(until - first, 0) / DAY, joins, earlier)


def conclude(observed: Observed, subjects: Subjects) -> Report:
    record, days = observed.record, (observed.until - observed.record.started_at) / clock.DAY
    used, arms = observed.usage.rows_by_key("arm", named=True, unique=True), {}
    for position, (name, share) in enumerate(record.arms.items()):
        joins = subjects.joins[subjects.arm == position]
        sidebars, clicks = (used.get(name, {}).get(count, 0) for count in ("sidebars", "clicks"))
        arms[name] = Arm(
            share=share,
            members=len(joins),
            joins=int(joins.sum()),
            joins_per_member=joins.mean() if len(joins) else None,
            sidebars=sidebars,
            clicks=clicks,
            click_rate=clicks / sidebars if sidebars and name != "none" else None,
        )
    comparisons = compare_arms(subjects, list(record.arms), record.scale, days)
    return Report(**vars(listing(record)), days=days, verdict=_verdict(comparisons), arms=arms, comparisons=comparisons)


def final_report(record: Record) -> Report:
    return Report(**vars(listing(record)), **record.findings)


def listing(record: Record) -> Listing:
    return Listing(
        id=str(record.key),
        name=record.name,
        status="stopped" if record.stopped_at else "running",
        started_at=clock.to_iso(record.started_at),
        stopped_at=record.stopped_at and clock.to_iso(record.stopped_at),
        adopted=record.adopted,
        shares=record.arms,
    )


def _verdict(comparisons: list[Comparison]) -> str:
    return " ".join(dict.fromkeys(comparison.summary for comparison in comparisons))
