"""How a command reaches an agent that we run: it writes its order on the seat, in the graph.

The supervisor reads the orders of its agents' seats twice a second. So an order needs no connection
to `up`, outlasts a restart of it, and holds for an agent that starts a moment later too.
"""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.connection import Graph, open_graph

# A property of a paused seat. Resuming the seat clears it.
STOPPED = "agentStopped"


class Orders(NamedTuple):
    """What commands have asked of one seat's agent."""

    stop: bool = False


def order_stop(db: Graph, seats: Iterable[str]) -> None:
    """Have the agents of these paused seats ended. Without the pause, a wake would start them."""
    with db.transaction():
        for node in filter(None, (rows.get_node(db, seat, "AgentIdentity") for seat in seats)):
            rows.amend(db, node, {STOPPED: True})


def read_orders(graph: Path, seats: Iterable[str]) -> dict[str, Orders]:
    with closing(open_graph(graph, patience=1)) as db:
        nodes = filter(None, (rows.get_node(db, seat, "AgentIdentity") for seat in seats))
        return {node.id: Orders(stop=_is_stopped(node)) for node in nodes}


def _is_stopped(node: rows.Row) -> bool:
    """Another program may resume a seat without knowing of our property."""
    stored = node.properties
    return stored.get("participationStatus") == "paused" and stored.get(STOPPED) is True
