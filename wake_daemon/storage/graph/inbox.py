"""What waits for a seat: unread mail, moves of its tasks, open tasks and new grants.

On our graph each answer comes from an index, and reads no message. A `Span` is the start and the
end of a turn that died. What the seat read within it is given again.
"""

from collections.abc import Sequence

from wake_daemon.fields import compact
from wake_daemon.scheduling.inputs.events import BROADCAST
from wake_daemon.scheduling.inputs.matching import GRANT_EDGES
from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.connection import Graph
from wake_daemon.storage.graph.schema import is_set, prop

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

# Where `Mail` is a view, a question about tasks would parse every message. A plain search of the
# text first leaves only those that may be tasks of :seat.
_MAYBE_OWN_TASK = """
message_id IN (SELECT id FROM Nodes WHERE instr(data, '"task"') AND instr(data, :seat))
"""


def count_unread(db: Graph, seat: str, sender: str | None = None) -> int:
    # The `+` keeps the planner off the sender's indexes, which hold its read mail too.
    narrowed = " AND +sender = :sender" if sender else ""
    counts = " + ".join(f"(SELECT count(*) FROM Mail WHERE {each}{narrowed})" for each in _UNREAD)
    return int(db.execute(f"SELECT {counts}", {"seat": seat, "sender": sender}).fetchone()[0])


def waiting_mail(db: Graph, seat: str, spans: Sequence[Span], limit: int) -> dict[str, bool]:
    """Message ids, `high` first and then oldest first, and whether each was read before."""
    unread = "SELECT message_id, 0 AS again, urgent, sent_at, seq FROM Mail WHERE "
    queries = [unread + condition for condition in _UNREAD] + ([_READ_IN_SPANS] if spans else [])
    parts = " UNION ALL ".join(f"SELECT * FROM ({each} {_MAIL_ORDER})" for each in queries)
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
        f"SELECT message_id, {_own('seen_by')} IS moved_at AS shown FROM ({_moved_tasks(db)})"
        f" WHERE NOT shown OR EXISTS (SELECT 1 FROM ({_SPANS})"
        f" WHERE {_own('seen_at')} BETWEEN started_at AND ended_at)"
        " ORDER BY moved_at, message_id LIMIT :limit",
        {"seat": seat, "since": since, "spans": compact(spans), "limit": limit},
    )
    return {task_id: bool(shown) for task_id, shown in found}


def open_tasks(db: Graph, seat: str, limit: int) -> list[str]:
    """The tasks that the seat must move next, oldest first."""
    query = f"SELECT message_id FROM {_open_tasks(db)} ORDER BY sent_at, seq LIMIT :limit"
    return [task_id for (task_id,) in db.execute(query, {"seat": seat, "limit": limit})]


def count_open_tasks(db: Graph, seat: str) -> int:
    return int(db.execute(f"SELECT count(*) FROM {_open_tasks(db)}", {"seat": seat}).fetchone()[0])


def unseen_grants(db: Graph, seat: str, since: str, limit: int) -> list[rows.Row]:
    """The grants that the seat has not been shown. One without a date counts as recent."""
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
    query = f"SELECT max({_own('moved_by')}) FROM ({_moved_tasks(db)})"
    return db.execute(query, {"seat": seat, "since": since}).fetchone()[0]


def _open_tasks(db: Graph) -> str:
    narrowed = "" if db.has_mail_index else f"{_MAYBE_OWN_TASK} AND"
    return f"Mail WHERE {narrowed} next_mover = :seat"


def _moved_tasks(db: Graph) -> str:
    """A query for the tasks of :seat, as originator or assignee, that have moved since :since."""
    moved = "SELECT message_id, moved_at, seen_by, seen_at, moved_by FROM Mail"
    moved += " WHERE moved_at >= :since"
    if not db.has_mail_index:
        return f"{moved} AND {_MAYBE_OWN_TASK} AND :seat IN (sender, assignee)"
    return (
        f"{moved} AND sender = :seat UNION ALL {moved} AND assignee = :seat AND sender IS NOT :seat"
    )


def _own(column: str) -> str:
    """SQL for the entry of :seat in a column that holds a JSON object by seat."""
    return f"(SELECT value FROM json_each({column}) WHERE key = :seat)"
