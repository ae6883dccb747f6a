"""Models: immutable, versioned, and made active in one transaction."""

from typing import Any

import numpy as np
import polars as pl
from sqlalchemy import Connection, func, or_, select

from app import clock
from app.influence.graph import Edges, build_graph
from app.progress import Progress, silent
from app.sidebar.model import Model
from app.sidebar.network import Network, network_from_lists, network_to_lists
from app.sidebar.terms import Rarity
from app.store.bulk import among, insert_frame, read_frame
from app.store.database import Database, Write
from app.store.history import IS_PERSON
from app.store.tables import edges, forums, members, models, site

MODELS_KEPT = 5
BATCH = 100_000


def save_edges(database: Database, graph: Edges, summary: dict[str, Any], progress: Progress = silent) -> int:
    """Begin a model and return its version. The old one goes on serving until `complete_model`."""
    with database.write() as write:
        version: int = (write.connection.scalar(select(func.max(models.c.version))) or 0) + 1
        write.connection.execute(
            models.insert().values(version=version, created_at=clock.now(), complete=False, summary=summary)
        )
    rows = pl.DataFrame(graph._asdict()).with_columns(model=pl.lit(version))
    for offset in range(0, len(rows), BATCH):
        progress("Saving the model", offset / len(rows))
        with database.write() as write:
            insert_frame(write.connection, edges, rows.slice(offset, BATCH))
    progress("Saving the model", 1)
    return version


def complete_model(database: Database, version: int, graph: Edges, network: Network, rarity: Rarity) -> None:
    parameters = {"network": network_to_lists(network), "rarity": rarity.tobytes()}
    with database.write() as write:
        _drop_edges_of_non_people(write, version, graph)
        write.connection.execute(models.update().where(models.c.version == version).values(complete=True, **parameters))
        write.connection.execute(site.update().values(active_model=version))
        write.touched.reload = True
    _prune(database)


def active_version(connection: Connection) -> int | None:
    version: int | None = connection.scalar(select(site.c.active_model))
    return version


def read_model(connection: Connection, version: int | None) -> Model:
    if version is None:
        return Model()
    network, rarity = connection.execute(
        select(*models.c["network", "rarity"]).where(models.c.version == version)
    ).one()
    rows = read_frame(connection, select(*edges.c[*Edges._fields]).where(edges.c.model == version))
    rows = rows.with_columns(pl.col(pl.Int64).cast(pl.Int32))
    graph = build_graph(Edges(*(column.to_numpy() for column in rows)))
    return Model(version, graph, network_from_lists(network), np.frombuffer(rarity, np.uint8).copy())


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


def _drop_edges_of_non_people(write: Write, version: int, graph: Edges) -> None:
    """A member may have been erased, or have opted out, while the model was being learned."""
    connection = write.connection
    others = read_frame(connection, select(members.c.key).where(~IS_PERSON))["key"].to_numpy()
    if found := others[np.isin(others, graph.source) | np.isin(others, graph.target)].tolist():
        theirs = or_(among(connection, edges.c.source, found), among(connection, edges.c.target, found))
        connection.execute(edges.delete().where(edges.c.model == version, theirs))


def _prune(database: Database) -> None:
    """Delete all but the newest models, and what interrupted runs left behind."""
    newest = select(models.c.version).where(models.c.complete).order_by(models.c.version.desc()).limit(MODELS_KEPT)
    stale = select(models.c.version).where(
        models.c.version.not_in(newest),
        models.c.version != select(site.c.active_model).scalar_subquery(),
        models.c.complete | (models.c.created_at < clock.now() - clock.DAY),
    )
    with database.write() as write:
        for version in write.connection.scalars(stale).all():
            write.connection.execute(edges.delete().where(edges.c.model == version))
            write.connection.execute(models.delete().where(models.c.version == version))
