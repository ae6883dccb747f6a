"""The members who are enrolled for sponsored posts, and their daily followers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from sqlalchemy import ColumnElement, Connection, bindparam, case, func, select, union
from typing_extensions import TypedDict

from app import clock
from app.errors import MissingError, UserError
from app.ids import GUEST
from app.influence.graph import Graph
from app.influence.reach import measure_reach
from app.store.bulk import among, insert_frame, read_frame
from app.store.database import Write
from app.store.forums import IS_LISTED, THREAD_FORUM
from app.store.history import newest_post_at
from app.store.identities import ensure
from app.store.people import read_people
from app.store.tables import events, follower_days, forums, influencers, members, posts, threads
from app.tisa.followers import PAIRS_FOR_CHURN, Days, estimate
from app.tisa.influencer import Influencer

LATELY_DAYS = 30
DAY_SCHEMA = pl.Schema(dict.fromkeys(follower_days.c.keys(), pl.Int64))
NOT_ENROLLED = "No enrolled influencer has this id."


class ReachListing(TypedDict):
    user: str
    name: str | None
    reach: float
    direct_reach: float
    followers: int
    enrolled: bool


def enrol(write: Write, id_: str, fields: Mapping[str, Any]) -> int:
    """Set any of `audience` and the profile's fields, and keep the rest. Returns the member's key."""
    key = ensure(write, members, [id_])[id_]
    if key == GUEST:
        raise UserError("This member was erased, and can't be enrolled.")
    theirs = influencers.c.member == key
    profile = write.connection.scalar(select(influencers.c.profile).where(theirs))
    if profile is None:
        write.connection.execute(influencers.insert().values(member=key, profile={}))
    merged = {name: value for name, value in {**(profile or {}), **fields}.items() if value is not None}
    merged.pop("audience", None)
    audience = (
        {"audience": fields["audience"], "audience_day": clock.now() // clock.DAY} if "audience" in fields else {}
    )
    write.connection.execute(influencers.update().where(theirs).values(profile=merged, **audience))
    write.touched.access = True
    return key


def withdraw(write: Write, id_: str) -> None:
    """End an enrolment, and delete its history."""
    key = select(members.c.key).where(members.c.id == id_).scalar_subquery()
    for table in (influencers, follower_days):
        write.connection.execute(table.delete().where(table.c.member == key))
    write.touched.access = True


def add_days(write: Write, rows: pl.DataFrame) -> None:
    """Rows of DAY_SCHEMA, which replace those of the same days."""
    if rows.is_empty():
        return
    connection, theirs = write.connection, among(write.connection, follower_days.c.member, set(rows["member"]))
    rows = rows.select(DAY_SCHEMA.names())
    merged = pl.concat([read_frame(connection, select(follower_days).where(theirs)), rows])
    merged = merged.unique(["member", "day"], keep="last")
    connection.execute(follower_days.delete().where(theirs))
    insert_frame(connection, follower_days, merged)
    updates = [
        {
            "key": key,
            "estimate": estimate(days).model_dump(),
            "counted": days.followers[-1],
            "counted_day": int(days.day[-1]),
        }
        for key, days in _by_member(merged).items()
    ]
    connection.execute(influencers.update().where(influencers.c.member == bindparam("key")), updates)
    write.touched.access = True


def read_histories(connection: Connection) -> list[Days]:
    return list(_by_member(read_frame(connection, select(follower_days))).values())


def read_profile(connection: Connection, id_: str) -> dict[str, Any]:
    """Only what the site itself has given."""
    key = select(members.c.key).where(members.c.id == id_).scalar_subquery()
    return connection.scalar(select(influencers.c.profile).where(influencers.c.member == key)) or {}


def enrolled_keys(connection: Connection) -> dict[str, int]:
    enrolled = select(*members.c["id", "key"]).join_from(influencers, members, members.c.key == influencers.c.member)
    return dict(connection.execute(enrolled).all())


def read_influencers(connection: Connection, *conditions: ColumnElement[bool]) -> dict[str, Influencer]:
    """What the site has not sent comes from the member's public threads of late."""
    given, counted = influencers.c.audience, influencers.c.counted
    newer = case((influencers.c.counted_day > influencers.c.audience_day, counted), else_=func.coalesce(given, counted))
    query = select(members.c.id, *influencers.c["member", "profile", "estimate"], newer.label("audience"))
    query = query.join_from(influencers, members, members.c.key == influencers.c.member)
    rows = connection.execute(query.where(*conditions).order_by(members.c.id)).all()
    lacking = [row.member for row in rows if row.audience is None or (row.estimate or {}).get("posts") is None]
    post_counts, audiences = _observe(connection, lacking, [row.member for row in rows if row.audience is None])
    found = {}
    for row in rows:
        sent_rate = (row.estimate or {}).get("posts")
        rate = post_counts.get(row.member, 0) / LATELY_DAYS if sent_rate is None else sent_rate
        found[row.id] = Influencer(
            user=row.id,
            audience=audiences.get(row.member, 0) if row.audience is None else row.audience,
            audience_source="forum" if row.audience is None else "site",
            estimate=row.estimate,
            **{"posts_per_day": rate, **row.profile},
        )
    return found


def find_influencer(connection: Connection, id_: str) -> Influencer:
    if found := read_influencers(connection, members.c.id == id_):
        return found[id_]
    raise MissingError(NOT_ENROLLED)


def list_by_reach(connection: Connection, graph: Graph, limit: int) -> list[ReachListing]:
    reach = measure_reach(graph)
    reaching = np.flatnonzero(reach.total)
    # With some to spare for members who have since opted out or been erased.
    best = reaching[np.argsort(-reach.total[reaching], kind="stable")[: 2 * limit + 20]].tolist()
    people, enrolled = read_people(connection, best), enrolled_keys(connection)
    return [
        ReachListing(
            user=people[key].id,
            name=people[key].name,
            reach=float(reach.total[key]),
            direct_reach=float(reach.direct[key]),
            followers=int(reach.followers[key]),
            enrolled=people[key].id in enrolled,
        )
        for key in best
        if key in people
    ][:limit]


def _observe(connection: Connection, posters: list[int], reached: list[int]) -> tuple[dict[int, int], dict[int, int]]:
    """The posters' recent public posts, and how many others read or posted in the threads of the `reached`."""
    if not posters:
        return {}, {}
    since = min(newest_post_at(connection), clock.now()) - LATELY_DAYS * clock.DAY
    own = read_frame(
        connection,
        select(*posts.c["member", "thread"])
        .join_from(posts, threads, threads.c.key == posts.c.thread)
        .join(forums, forums.c.key == THREAD_FORUM)
        .where(among(connection, posts.c.member, posters), posts.c.created_at >= since, ~posts.c.deleted)
        .where(forums.c.public, IS_LISTED),
    )
    theirs = own.filter(pl.col("member").is_in(reached)).unique()
    keys = theirs["thread"].unique().to_list()
    seen = union(
        select(*posts.c["member", "thread"]).where(among(connection, posts.c.thread, keys), ~posts.c.deleted),
        select(*events.c["member", "thread"]).where(
            among(connection, events.c.thread, keys), events.c.type != "dismiss"
        ),
    ).subquery()
    query = select(seen.c.member.label("other"), seen.c.thread).join(members, members.c.key == seen.c.member)
    others = theirs.join(read_frame(connection, query.where(~members.c.bot)), on="thread")
    audiences = others.filter(pl.col("member") != pl.col("other")).group_by("member").agg(pl.n_unique("other"))
    return dict(own["member"].value_counts().iter_rows()), dict(audiences.iter_rows())


def _by_member(rows: pl.DataFrame) -> dict[int, Days]:
    ads = pl.col("ads")
    # A history that hardly ever counts ads is taken to have none.
    known = pl.when(ads.count().over("member") > PAIRS_FOR_CHURN).then(ads).otherwise(ads.fill_null(0))
    rows = rows.sort("member", "day").with_columns(ads=known)
    keys, starts = np.unique(rows["member"].to_numpy(), return_index=True)
    parts = np.split(rows.select(pl.col(Days._fields).cast(pl.Float64)).to_numpy(), starts[1:])
    return {key: Days(*part.T) for key, part in zip(keys.tolist(), parts, strict=False)}
