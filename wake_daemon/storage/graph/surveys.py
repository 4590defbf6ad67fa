"""Queries over the whole graph, mostly for commands that explain why a seat was not woken."""

from collections.abc import Iterator

from wake_daemon.scheduling.inputs.identities import UNSEATED
from wake_daemon.storage.graph.connection import Graph
from wake_daemon.storage.graph.log import MESSAGE_JSON


def count_orphans(db: Graph) -> int:
    """Messages without a SENT_TO edge."""
    query = """
    SELECT count(*) FROM Nodes m WHERE id GLOB 'MESSAGE:*'
        AND NOT EXISTS (SELECT 1 FROM Edges WHERE source = m.id AND type = 'SENT_TO')
    """
    if db.has_mail_index:
        query = "SELECT count(*) FROM Messages WHERE orphaned"
    return int(db.execute(query).fetchone()[0])


def unseated_mail(db: Graph) -> list[tuple[str, int]]:
    addresses = " OR ".join(f"target GLOB '{prefix}:*'" for prefix in UNSEATED)
    query = (
        f"SELECT target, count(*) FROM Edges e WHERE ({addresses}) AND type = 'SENT_TO' AND NOT"
        " EXISTS (SELECT 1 FROM Edges r WHERE r.source = e.source AND r.type = 'DELIVERED_TO')"
        " GROUP BY 1"
    )
    return db.execute(query).fetchall()


def newest_sent_at(db: Graph, until: str) -> object:
    query = "SELECT max(sent_at) FROM Mail WHERE type = 'SENT_TO' AND sent_at <= ?"
    return db.execute(query, [until]).fetchone()[0]


def mail_between(
    db: Graph, seats: tuple[str, ...], since: str, until: str
) -> Iterator[tuple[str, str, str]]:
    """(message id, addressee, MESSAGE_JSON) for these addressees, oldest first."""
    return db.execute(
        f"SELECT message_id, seat, {MESSAGE_JSON} FROM Mail CROSS JOIN Nodes m ON m.id = message_id"
        f" WHERE listed AND seat IN ({', '.join('?' * len(seats))}) AND sent_at BETWEEN ? AND ?"
        " ORDER BY sent_at, seq",
        (*seats, since, until),
    )


def correspondents_since(db: Graph, since: str) -> set[str]:
    """Every address that has sent or got mail since then."""
    found = db.execute(
        "SELECT DISTINCT e.target FROM Mail m CROSS JOIN Edges e ON e.source = m.message_id"
        " WHERE m.type = 'SENT_TO' AND m.sent_at >= ?"
        " AND +e.type IN ('SENT_BY', 'SENT_TO', 'DELIVERED_TO')",
        [since],
    )
    return {address for (address,) in found}
