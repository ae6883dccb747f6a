"""The influence graph as a file: `source,target,weight,forum`, where an empty source is the virtual user."""

from pathlib import Path
from typing import BinaryIO

import polars as pl

from app.errors import UserError
from app.ids import GUEST
from app.influence.graph import EVERY_FORUM, VIRTUAL_USER, Edges
from app.ingest.checks import id_faults
from app.ingest.columns import Layout
from app.ingest.files import read_table
from app.ingest.spreadsheets import guard, unguard
from app.ingest.table import fault
from app.store.database import Database
from app.store.identities import ensure
from app.store.tables import forums, members

GRAPH = Layout(
    {"source": "source from", "target": "target to", "weight": "weight probability", "forum": "forum"},
    required=("source", "target", "weight"),
    remedy="The header should be source,target,weight,forum, as `threadlift export influence` writes it.",
)
NAMES = ("source", "target", "forum")


def write_csv(edges: pl.DataFrame, file: BinaryIO) -> None:
    file.write(edges.with_columns(guard(pl.col(NAMES))).write_csv().encode())


def write_graphml(edges: pl.DataFrame, file: BinaryIO) -> None:
    """Members are nodes. The virtual user's weights are their attributes, `virtual` or `virtual:FORUM`."""
    import networkx

    graph = networkx.DiGraph()
    graph.add_weighted_edges_from(edges.drop_nulls("source").drop("forum").iter_rows())
    for _, target, weight, forum in edges.filter(pl.col("source").is_null()).iter_rows():
        graph.add_nodes_from([(target, {f"virtual:{forum}" if forum else "virtual": weight})])
    networkx.write_graphml(graph, file)


def load_edges(database: Database, path: Path) -> Edges:
    """The file's edges, by key. Its members and forums are created; erased members' edges are left out."""
    rows = _read_rows(path)
    with database.write() as write:
        member_keys = ensure(write, members, pl.concat([rows["source"], rows["target"]]))
        forum_keys = ensure(write, forums, rows["forum"])

    def keys(name: str, known: dict[str, int]) -> pl.Expr:
        return pl.col(name).replace_strict(known, default=None, return_dtype=pl.Int32)

    rows = rows.select(keys("source", member_keys), keys("target", member_keys), "weight", keys("forum", forum_keys))
    rows = rows.filter(pl.col("source").ne_missing(GUEST), pl.col("target") != GUEST)
    rows = rows.with_columns(pl.col("source").fill_null(VIRTUAL_USER), pl.col("forum").fill_null(EVERY_FORUM))
    return Edges(*(column.to_numpy() for column in rows))


def _read_rows(path: Path) -> pl.DataFrame:
    table = read_table(path, GRAPH)
    source, target, weight = pl.col("source"), pl.col("target"), pl.col("weight")
    # Edges between members are shared by the whole site.
    forum = pl.when(source.is_null()).then(pl.col("forum") if "forum" in table.columns else pl.lit(None, pl.String))
    rows = table.rows.with_columns(
        text=weight, weight=weight.str.replace(",", ".").cast(pl.Float64, strict=False), forum=forum
    )
    table.rows = rows.with_columns(unguard(pl.col(NAMES)))
    table.reject(
        [
            fault(target.is_null(), "target", "missing"),
            fault(pl.col("text").is_null(), "weight", "missing"),
            fault(~weight.is_between(0, 1).fill_null(False), "weight", "is not a number from 0 to 1", quoting="text"),
            fault(source == target, "target", "the same as the source"),
            fault(weight != weight.first().over(NAMES), "weight", "an earlier row gives this edge another"),
            *(problem for name in NAMES for problem in id_faults(name)),
        ]
    )
    # A graph with edges missing would give wrong scores with no sign of it.
    if len(table.rejected):
        row, reason = table.rejected.sort("row").row(0)
        raise UserError(
            f"The graph was not loaded. Mend {table.unit} {row} ({reason}); bad rows in all: {len(table.rejected):,}."
        )
    if table.rows.is_empty():
        raise UserError("The graph was not loaded: the file has a header but no edges.")
    return table.rows.unique(NAMES, maintain_order=True)
