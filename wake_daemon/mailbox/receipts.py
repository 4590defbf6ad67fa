"""Receipts: edges that put a message in a seat's inbox, with that seat's own read state.

The agents get them for a broadcast, and the owner for mail to `human:<name>`.
"""

from wake_daemon.fields import Json
from wake_daemon.storage.graph import mail, rows
from wake_daemon.storage.graph.connection import Graph


def add_receipts(db: Graph, message_id: str, message: Json) -> None:
    """Give a broadcast to each agent seat but its sender."""
    for seat in audience(db, message.get("from")):
        rows.add_edge(db, message_id, "DELIVERED_TO", seat, _receipt(message, "broadcast"))


def audience(db: Graph, sender: str | None) -> list[str]:
    return [seat.id for seat in rows.identities(db) if seat.is_agent and seat.id != sender]


def add_owner_receipt(db: Graph, message_id: str, message: Json, owner: str) -> None:
    rows.add_edge(db, message_id, "DELIVERED_TO", owner, _receipt(message, "owner"))


def collect_human_mail(db: Graph, owner: str) -> None:
    """Give the owner any mail to `human:<name>` that was sent by a program with no owner set."""
    if not mail.unreceived_human_mail(db):  # the usual case needs no write lock
        return
    with db.transaction():
        for message_id in mail.unreceived_human_mail(db):
            node = rows.get_node(db, message_id, "MESSAGE")
            if node:
                add_owner_receipt(db, message_id, node.properties, owner)


def _receipt(message: Json, kind: str) -> Json:
    return {
        "deliveredAt": message.get("sentAt"),
        "readAt": message.get("readAt"),
        "deliveryKind": kind,
        "userId": message.get("userId"),
        "sharedEntity": True,
    }
