"""Storing scheduled mail. Until it is due, it is a node without edges, which no inbox can see.

The node's id is `SCHEDULED_MAIL:<time>/<sender>/<message id>`. The index of ids thus keeps this
mail in order of time on any graph, and finds a sender's without reading a body.
"""

from wake_daemon.fields import Json
from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.connection import Graph
from wake_daemon.times import parse_time

LABEL = "SCHEDULED_MAIL"
PREFIX = f"{LABEL}:"

_IDS = f"SELECT id FROM Nodes WHERE id GLOB '{PREFIX}*'"
EARLIEST = f"{_IDS} ORDER BY id LIMIT 1"


def add(db: Graph, at: str, sender: str, message_id: str, properties: Json) -> None:
    rows.add_node(db, f"{PREFIX}{at}/{sender}/{message_id}", LABEL, properties)


def remove(db: Graph, node_id: str) -> None:
    db.execute("DELETE FROM Nodes WHERE id = ?", [node_id])


def earliest(db: Graph) -> str | None:
    found = db.execute(EARLIEST).fetchone()
    return str(found[0]) if found else None


def due_at(node_id: str) -> int:
    return parse_time(node_id.removeprefix(PREFIX).partition("/")[0]) or 0


def ids_from(db: Graph, sender: str) -> list[str]:
    """The node ids of a sender's scheduled mail, the earliest first."""
    found = db.execute(f"{_IDS} AND instr(id, ?) ORDER BY id", [f"/{sender}/"])
    return [node_id for (node_id,) in found]


def message_ids(db: Graph, sender: str | None) -> list[str]:
    """The ids that a sender's scheduled mail will be sent under. None stands for every sender."""
    node_ids = ids_from(db, sender) if sender else [node_id for (node_id,) in db.execute(_IDS)]
    return [node_id.rpartition("/")[2] for node_id in node_ids]


def find(db: Graph, sender: str, message_id: str) -> rows.Row | None:
    for node_id in ids_from(db, sender):
        if node_id.endswith(f"/{message_id}"):
            return rows.get_node(db, node_id, LABEL)
    return None
