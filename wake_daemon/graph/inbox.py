"""What waits for a seat: unread mail, moves of its tasks, open tasks and new grants.

On our graph each answer comes from an index, and reads no message. A `Span` is the start and the
end of a turn that was cut short: what the seat read within it waits again.
"""

from collections.abc import Sequence

from wake_daemon.core.events import BROADCAST
from wake_daemon.core.fields import compact
from wake_daemon.core.matching import GRANT_EDGES
from wake_daemon.graph import rows
from wake_daemon.graph.connection import Graph
from wake_daemon.graph.schema import is_set, prop

Span = tuple[str, str]

# A broadcast without receipts counts only for an agent, since no other seat can mark it read.
_UNREAD = (
    "unread AND seat = :seat",
    f"unread AND seat = '{BROADCAST}' AND sender IS NOT :seat"
    f" AND (SELECT {prop('n', 'accountType')} FROM Nodes n WHERE n.id = :seat) = 'agent'",
)
_MAIL_ORDER = "ORDER BY urgent DESC, sent_at, seq LIMIT :limit"
_SPANS = """
SELECT json_extract(value, '$[0]') AS started_at, json_extract(value, '$[1]') AS ended_at
FROM json_each(:spans)
"""
_READ_IN_SPANS = f"""
SELECT DISTINCT message_id, 1 AS again, urgent, sent_at, seq FROM ({_SPANS}) CROSS JOIN Mail
WHERE listed AND seat = :seat AND read_at BETWEEN started_at AND ended_at
    AND NOT retracted AND NOT {is_set("archived_at")}
"""

# The tasks of :seat, as originator or assignee, that have moved since :since.
_MOVED_TASKS = """
SELECT message_id, moved_at, seen_by, seen_at, moved_by FROM Mail
WHERE sender = :seat AND moved_at >= :since
UNION ALL
SELECT message_id, moved_at, seen_by, seen_at, moved_by FROM Mail
WHERE assignee = :seat AND moved_at >= :since AND sender IS NOT :seat
"""


def count_unread(db: Graph, seat: str) -> int:
    counts = " + ".join(f"(SELECT count(*) FROM Mail WHERE {each})" for each in _UNREAD)
    return int(db.execute(f"SELECT {counts}", {"seat": seat}).fetchone()[0])


def waiting_mail(db: Graph, seat: str, spans: Sequence[Span], limit: int) -> dict[str, bool]:
    """Message ids, `high` first and then oldest first, and whether each was read before."""
    unread = "SELECT message_id, 0 AS again, urgent, sent_at, seq FROM Mail WHERE "
    parts = " UNION ALL ".join(
        f"SELECT * FROM ({each} {_MAIL_ORDER})"
        for each in (*(unread + condition for condition in _UNREAD), _READ_IN_SPANS)
    )
    found = db.execute(
        f"SELECT message_id, again FROM ({parts}) {_MAIL_ORDER}",
        {"seat": seat, "spans": compact(spans), "limit": limit},
    )
    return {message_id: bool(again) for message_id, again in found}


def waiting_moves(
    db: Graph, seat: str, since: str, spans: Sequence[Span], limit: int
) -> dict[str, bool]:
    """Task ids, the earliest move first, and whether that move was shown before."""
    found = db.execute(
        f"SELECT message_id, {_own('seen_by')} IS moved_at AS shown FROM ({_MOVED_TASKS})"
        f" WHERE NOT shown OR EXISTS (SELECT 1 FROM ({_SPANS})"
        f" WHERE {_own('seen_at')} BETWEEN started_at AND ended_at)"
        " ORDER BY moved_at, message_id LIMIT :limit",
        {"seat": seat, "since": since, "spans": compact(spans), "limit": limit},
    )
    return {task_id: bool(shown) for task_id, shown in found}


def open_tasks(db: Graph, seat: str, limit: int) -> list[str]:
    """Those that the seat must move next, oldest first."""
    query = "SELECT message_id FROM Mail WHERE next_mover = ? ORDER BY sent_at, seq LIMIT ?"
    return [task_id for (task_id,) in db.execute(query, (seat, limit))]


def count_open_tasks(db: Graph, seat: str) -> int:
    return int(db.execute("SELECT count(*) FROM Mail WHERE next_mover = ?", [seat]).fetchone()[0])


def unseen_grants(db: Graph, seat: str, since: str, limit: int) -> list[rows.Row]:
    """One without a date may be new, so it is among them."""
    found = db.execute(
        f"SELECT id, data FROM Edges e WHERE source = ?1 AND type IN {GRANT_EDGES}"
        f" AND coalesce({prop('e', 'grantedAt')}, ?2) >= ?2 AND NOT {is_set(prop('e', 'seenAt'))}"
        " ORDER BY rowid LIMIT ?3",
        (seat, since, limit),
    )
    return list(rows.readable("Edges", found))


def last_read_at(db: Graph, seat: str) -> object:
    query = "SELECT max(read_at) FROM Mail WHERE listed AND seat = ?"
    return db.execute(query, [seat]).fetchone()[0]


def last_moved_at(db: Graph, seat: str, since: str) -> object:
    """When the seat itself last moved a task."""
    query = f"SELECT max({_own('moved_by')}) FROM ({_MOVED_TASKS})"
    return db.execute(query, {"seat": seat, "since": since}).fetchone()[0]


def _own(column: str) -> str:
    """SQL for the entry of :seat in a column that holds a JSON object by seat."""
    return f"(SELECT value FROM json_each({column}) WHERE key = :seat)"
