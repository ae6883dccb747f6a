"""Models: immutable, versioned, and made active in one transaction."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sqlalchemy import Connection, func, select
from typing_extensions import TypedDict

from app import clock
from app.errors import MissingError, UserError
from app.influence.graph import Edges, build_graph
from app.progress import Progress, silent
from app.sidebar.model import Model
from app.sidebar.network import Network, network_from_lists, network_to_lists
from app.sidebar.terms import Rarity
from app.store.bulk import insert_frame, read_frame
from app.store.database import Database, Write
from app.store.history import IS_PERSON
from app.store.tables import edges, forums, members, models, posts, site, threads

MODELS_KEPT = 5
RESERVED_DAYS = 2
BATCH = 50_000


class Basis(NamedTuple):
    """What the site held when a model's posts were read."""

    revision: int
    threads: int


class ModelListing(TypedDict):
    version: int
    active: bool
    pinned: bool
    created_at: str
    source: str
    edges: int
    members: int
    posts: int | None
    since: str | None
    until: str | None
    forum: str | None


def read_basis(connection: Connection) -> Basis:
    highest = func.coalesce(select(func.max(threads.c.key)).scalar_subquery(), 0)
    return Basis(*connection.execute(select(site.c.revision, highest)).one())


def save_edges(
    database: Database, graph: Edges, basis: Basis, summary: dict[str, Any], progress: Progress = silent
) -> int:
    """Begin a model and return its version. The old one goes on serving until `complete_model`."""
    with database.write() as write:
        version: int = (write.connection.scalar(select(func.max(models.c.version))) or 0) + 1
        values = {"version": version, "created_at": clock.now(), "complete": False, "summary": summary}
        write.connection.execute(models.insert().values(**values, **basis._asdict()))
    rows = pl.DataFrame(graph._asdict()).with_columns(model=pl.lit(version))
    for offset in range(0, len(rows), BATCH):
        progress("Saving the model", offset / len(rows))
        with database.write() as write:
            # A member may have been erased, or have opted out, while the model was being learned.
            others = read_frame(write.connection, select(members.c.key).where(~IS_PERSON))["key"].implode()
            batch = rows.slice(offset, BATCH).filter(~pl.any_horizontal(pl.col("source", "target").is_in(others)))
            insert_frame(write.connection, edges, batch)
    progress("Saving the model", 1)
    return version


def complete_model(
    database: Database, version: int, network: Network, rarity: Rarity, *, pinned: bool, scheduled: bool
) -> None:
    """Activate it, unless it was `scheduled` and an admin has pinned another meanwhile."""
    parameters = {"network": network_to_lists(network), "rarity": rarity.tobytes()}
    with database.write() as write:
        write.connection.execute(models.update().where(models.c.version == version).values(complete=True, **parameters))
        if not (scheduled and write.connection.scalar(select(site.c.model_pinned))):
            activate_model(write, version, pinned=pinned)
    _prune(database)


def activate_model(write: Write, version: int, *, pinned: bool = True) -> None:
    find_model(write.connection, version)
    write.connection.execute(site.update().values(active_model=version, model_pinned=pinned))


def reserve_model(write: Write, version: int) -> None:
    until = clock.now() + RESERVED_DAYS * clock.DAY
    write.connection.execute(models.update().where(models.c.version == version).values(reserved_until=until))


def list_models(connection: Connection) -> list[ModelListing]:
    """Newest first."""
    active, pinned = connection.execute(select(*site.c["active_model", "model_pinned"])).one()
    query = select(*models.c["version", "created_at", "summary"]).where(models.c.complete)
    return [
        ModelListing(
            version=version,
            active=version == active,
            pinned=version == active and pinned,
            created_at=clock.to_iso(created_at),
            source=summary["source"],
            edges=summary["edges"],
            members=summary["members"],
            posts=summary.get("posts"),
            since=summary.get("since"),
            until=summary.get("until"),
            forum=summary.get("forum"),
        )
        for version, created_at, summary in connection.execute(query.order_by(models.c.version.desc()))
    ]


def active_listing(connection: Connection) -> ModelListing | None:
    return next((model for model in list_models(connection) if model["active"]), None)


def find_model(connection: Connection, version: int | None = None) -> ModelListing:
    """The active one, if no version is given."""
    listed = list_models(connection)
    for model in listed:
        if model["active"] if version is None else model["version"] == version:
            return model
    if not listed:
        raise UserError("There is no model yet. `threadlift learn` or POST /admin/relearn makes one.")
    raise MissingError(
        f"There is no model {version}. These are kept: {', '.join(str(row['version']) for row in listed)}."
    )


def is_relearning_due(connection: Connection, hours: float) -> bool:
    """If there are posts and no model; or changes since an unpinned one that is old, or that the site has outgrown."""
    active = select(*models.c["revision", "threads", "created_at"], site.c.model_pinned)
    model = connection.execute(active.join_from(site, models, models.c.version == site.c.active_model)).first()
    now = read_basis(connection)
    if model is None:
        return now.revision > 0 and connection.scalar(select(posts.c.id).where(~posts.c.deleted).limit(1)) is not None
    age = (clock.now() - model.created_at) / clock.SECOND
    is_stale = age >= 3600 * hours or (now.threads >= 2 * model.threads and age >= 300)
    return bool(is_stale and now.revision != model.revision and not model.model_pinned)


def active_version(connection: Connection) -> int | None:
    version: int | None = connection.scalar(select(site.c.active_model))
    return version


def load_model(database: Database, version: int | None) -> Model:
    if version is None:
        return Model()
    with database.read() as connection:
        query = select(*models.c["network", "rarity", "summary"]).where(models.c.version == version)
        network, rarity, summary = connection.execute(query).one()
        graph = build_graph(read_edges(connection, version))
    is_loaded = summary["source"] == "graph"
    return Model(version, graph, network_from_lists(network), np.frombuffer(rarity, np.uint8).copy(), is_loaded)


def read_edges(connection: Connection, version: int) -> Edges:
    rows = read_frame(connection, select(*edges.c[*Edges._fields]).where(edges.c.model == version))
    return Edges(*(column.to_numpy() for column in rows.with_columns(pl.col(pl.Int64).cast(pl.Int32))))


def read_named_edges(connection: Connection, version: int) -> pl.DataFrame:
    """`source`, `target`, `weight` and `forum`, by the site's ids. The virtual user is null."""
    source, target = members.alias(), members.alias()
    query = (
        select(source.c.id.label("source"), target.c.id.label("target"), edges.c.weight, forums.c.id.label("forum"))
        .join_from(edges, target, target.c.key == edges.c.target)
        .outerjoin(source, source.c.key == edges.c.source)
        .outerjoin(forums, forums.c.key == edges.c.forum)
        .where(edges.c.model == version)
    )
    return read_frame(connection, query).sort("source", "target", "forum", nulls_last=True)


def _prune(database: Database) -> None:
    """Delete all but the newest and the reserved models, and what interrupted runs left behind."""
    newest = select(models.c.version).where(models.c.complete).order_by(models.c.version.desc()).limit(MODELS_KEPT)
    stale = select(models.c.version).where(
        models.c.version.not_in(newest),
        models.c.version != select(site.c.active_model).scalar_subquery(),
        func.coalesce(models.c.reserved_until, 0) < clock.now(),
        models.c.complete | (models.c.created_at < clock.now() - clock.DAY),
    )
    with database.write() as write:
        for version in write.connection.scalars(stale).all():
            write.connection.execute(edges.delete().where(edges.c.model == version))
            write.connection.execute(models.delete().where(models.c.version == version))
