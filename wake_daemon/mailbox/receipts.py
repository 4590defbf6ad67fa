"""Receipts: the edges that give each recipient of a broadcast its own read state."""

from wake_daemon.core.fields import Json
from wake_daemon.graph import rows
from wake_daemon.graph.connection import Graph


def add_receipts(db: Graph, message_id: str, message: Json) -> None:
    """One for each agent seat but the sender."""
    receipt = {
        "deliveredAt": message.get("sentAt"),
        "readAt": message.get("readAt"),
        "deliveryKind": "broadcast",
        "userId": message.get("userId"),
        "sharedEntity": True,
    }
    for seat in rows.identities(db):
        if seat.is_agent and seat.id != message.get("from"):
            rows.add_edge(db, message_id, "DELIVERED_TO", seat.id, receipt)
