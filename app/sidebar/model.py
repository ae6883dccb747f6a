"""Everything that `learn` produces."""

from dataclasses import dataclass, field

from app.influence.graph import NO_EDGES, Graph, build_graph
from app.sidebar.network import Network, default_network
from app.sidebar.terms import EVEN_RARITY, Rarity


@dataclass(frozen=True)
class Model:
    """With no arguments, what a site has before its first `learn`."""

    version: int | None = None
    graph: Graph = field(default_factory=lambda: build_graph(NO_EDGES))
    network: Network = field(default_factory=default_network)
    rarity: Rarity = field(default_factory=EVEN_RARITY.copy)
    is_loaded: bool = False
    """Its graph came from a file."""
