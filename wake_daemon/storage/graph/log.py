"""Reading the graph's log in bounded pages, finding a position in it, and trimming it."""

import sys
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from wake_daemon.fields import compact
from wake_daemon.scheduling.inputs.events import BROADCAST
from wake_daemon.scheduling.inputs.log_position import Cursor
from wake_daemon.scheduling.inputs.matching import GRANT_EDGES, MAIL_EDGES
from wake_daemon.scheduling.inputs.routes import SUBSCRIPTION_PREFIX
from wake_daemon.scheduling.inputs.turn_state import TURN_PREFIX
from wake_daemon.storage.graph import scheduled
from wake_daemon.storage.graph.connection import Graph
from wake_daemon.storage.graph.reader import GraphReader
from wake_daemon.storage.graph.schema import json_of

PAGE_SPAN = 20_000  # log rows that SQLite scans for one page
PAGE_ROWS = 1_000  # relevant ones among them that reach Python

# The nodes that make up the roster: subscriptions, seats and turns.
ROSTER_PREFIXES = (SUBSCRIPTION_PREFIX, "@", TURN_PREFIX)

# What matching needs of a message. The body, up to a mebibyte, stays in SQLite.
MESSAGE_FIELDS = (
    "from",
    "to",
    "subject",
    "priority",
    "sentAt",
    "taggedConcepts",
    "inReplyTo",
    "wakeSuppressed",
    "task",
    "lastModifiedAt",
    "taskAssignmentAuthority",
)
_PATHS = ", ".join(f"'$.properties.{name}'" for name in MESSAGE_FIELDS)
MESSAGE_JSON = f"json_extract({json_of('m')}, '$.label', {_PATHS})"

_ROW = (
    "l.log_id, coalesce(CAST(l.entity_id AS TEXT), ''), coalesce(CAST(l.entity_type AS TEXT), '')"
)

_HAS_BEEN_MOVED = """(l.entity_id GLOB 'MESSAGE:*'
    AND (SELECT instr(CAST(data AS TEXT), '"lastModifiedAt"') FROM Nodes WHERE id = l.entity_id))"""

# Rows kept behind the cursor, for a person who is looking and a state file from a recent backup.
KEEP_ROWS = 1000

_TRIM_BATCH = 10_000  # a transaction, so that senders never wait long


class LogRow(NamedTuple):
    """A log row beside the present state of what it names."""

    log_id: int
    entity_id: str
    entity_type: str
    event_id: str | None
    edge_type: str | None  # None for an edge that is gone
    source: str
    target: str
    data: str | None  # an edge's, a node's or an event's JSON
    message: str | None  # MESSAGE_JSON, where the row is or leads from a message
    has_receipts: bool  # only said of a broadcast's SENT_TO edge

    @property
    def cursor(self) -> Cursor:
        return Cursor(self.log_id, self.entity_id, self.entity_type)


@dataclass(frozen=True, slots=True)
class LogPage:
    """The relevant rows of a stretch of the log, where that stretch ends, and the log's head."""

    rows: list[LogRow]
    end: Cursor
    head: int


def read_page(graph: GraphReader, cursor: Cursor, grants: frozenset[str]) -> LogPage | None:
    """The rows after `cursor`, or None if the log does not go on from there or has a new shape.

    A deleted edge is reported only if it is one of `grants`.
    """
    # Only a log that Neo itself has widened is sure to hold a row for each move of a task.
    infers_moves = bool(graph.identity) or not graph.typed_log
    filtered = cursor.log_id < graph.filtered_until
    found = graph.rows(
        _page_query(typed_log=graph.typed_log, infers_moves=infers_moves, filtered=filtered),
        {
            "after": cursor.log_id,
            "until": graph.filtered_until if filtered else sys.maxsize,
            "span": PAGE_SPAN,
            "rows": PAGE_ROWS,
            "grants": _as_json(grants),
        },
    )
    head, cookie = found[0][-2:] if found else (cursor.log_id, graph.schema_cookie)
    rows = [LogRow._make(row[:-2]) for row in found]
    if cursor.has_row:
        continues = bool(rows) and rows.pop(0).cursor == cursor
    else:
        continues = holds(graph, cursor)
    if not continues or cookie != graph.schema_cookie or (filtered and not rows):
        return None
    return LogPage(rows, rows[-1].cursor if rows else cursor, head)


def holds(graph: GraphReader, cursor: Cursor) -> bool:
    """Whether this log goes on from `cursor`."""
    if not cursor.has_row:
        return log_bounds(graph)[0] == cursor.log_id + 1
    found = graph.rows(f"SELECT {_ROW} FROM GraphLog l WHERE log_id = :id", {"id": cursor.log_id})
    return [Cursor(*row) for row in found] == [cursor]


def log_bounds(graph: GraphReader) -> tuple[int, Cursor]:
    """The id of the oldest surviving row, or of the next one in an empty log, and the head."""
    last = graph.rows(
        f"SELECT (SELECT min(log_id) FROM GraphLog), {_ROW} FROM GraphLog l"
        " ORDER BY log_id DESC LIMIT 1"
    )
    if last:
        return last[0][0], Cursor(*last[0][1:])
    issued = graph.rows("SELECT seq FROM sqlite_sequence WHERE name = 'GraphLog'")
    head = issued[0][0] if issued else 0
    return head + 1, Cursor(head)


def trim_log(db: Graph, cursor: Cursor) -> int:
    """Delete nothing unless the cursor's own row is here: it could be another graph's cursor."""
    trimmed = 0
    while deleted := db.execute(
        """
        DELETE FROM GraphLog WHERE log_id IN (
            SELECT log_id FROM GraphLog WHERE log_id < ?1 - ?2 ORDER BY log_id LIMIT ?3
        ) AND (SELECT entity_id FROM GraphLog WHERE log_id = ?1) = ?4
        """,
        (cursor.log_id, KEEP_ROWS, _TRIM_BATCH, cursor.entity_id),
    ).rowcount:
        trimmed += deleted
    return trimmed


def _page_query(*, typed_log: bool, infers_moves: bool, filtered: bool) -> str:
    """One statement, so one snapshot: the cursor's own row, the relevant rows, and the last row.

    Nearly all of a real log is edges that wake nobody, and they never leave SQLite.
    """
    watched = "(" + " OR ".join(f"l.entity_id GLOB '{prefix}*'" for prefix in ROSTER_PREFIXES) + ")"
    legacy_task = _HAS_BEEN_MOVED if infers_moves else "FALSE"
    event_id, payload = ("l.event_id", "l.event_payload") if typed_log else ("NULL", "NULL")
    at_an_end = "l.log_id = :after OR l.log_id = (SELECT last FROM page)"
    sieve = (
        f"l.entity_type IS NOT 'edges' OR l.entity_id IN sieve OR {at_an_end}" if filtered else 1
    )
    return f"""
    WITH page(last) AS (
        SELECT coalesce(max(log_id), :after) FROM GraphLog WHERE log_id <= min(
            (SELECT min(log_id) FROM GraphLog WHERE log_id > :after) + :span - 1, :until)
    )
    SELECT {_ROW}, {event_id}, e.type, e.source, e.target,
        CASE WHEN l.entity_type = 'edges' THEN iif(e.type IN {GRANT_EDGES}, e.data, NULL)
             WHEN l.entity_type <> 'nodes' THEN {payload}
             WHEN {watched} THEN (SELECT data FROM Nodes WHERE id = l.entity_id) END,
        CASE WHEN e.type IN {MAIL_EDGES} OR (l.entity_type = 'nodes' AND {legacy_task}) THEN (
            SELECT coalesce({MESSAGE_JSON}, '') FROM Nodes m
            WHERE m.id = coalesce(e.source, l.entity_id)) END,
        CASE WHEN e.target = '{BROADCAST}' THEN EXISTS (
            SELECT 1 FROM Edges r WHERE r.source = e.source AND r.type = 'DELIVERED_TO') END,
        (SELECT max(log_id) FROM GraphLog), (SELECT schema_version FROM pragma_schema_version)
    FROM GraphLog l LEFT JOIN Edges e ON l.entity_type = 'edges' AND e.id = l.entity_id
    WHERE l.log_id BETWEEN :after AND (SELECT last FROM page) AND ({sieve}) AND (
        CASE l.entity_type
            WHEN 'edges' THEN iif(e.type IS NULL,
                l.entity_id IN (SELECT value FROM json_each(:grants)),
                e.type IN {MAIL_EDGES + GRANT_EDGES})
            WHEN 'nodes' THEN {watched} OR l.entity_id GLOB '{scheduled.PREFIX}*' OR {legacy_task}
            ELSE TRUE END
        OR {at_an_end})
    ORDER BY l.log_id LIMIT :rows
    """


@lru_cache(maxsize=1)
def _as_json(ids: frozenset[str]) -> str:
    """Every read needs the grants, which seldom change. Encoding 40,000 of them takes 20 ms."""
    return compact(list(ids))
