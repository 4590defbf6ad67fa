"""Reading back all that the daemon needs to go on where it stopped."""

import sqlite3
from dataclasses import dataclass

from wake_daemon.scheduling.changes import SavedQueues, SavedRoute
from wake_daemon.scheduling.follow_ups.alerts import Alert, AlertKind
from wake_daemon.scheduling.follow_ups.task_watch import Stage, WatchedTask
from wake_daemon.scheduling.inputs.log_position import Cursor, LogPosition
from wake_daemon.scheduling.queues.queue import Entry
from wake_daemon.storage.sqlite import decoding
from wake_daemon.storage.state.codec import (
    decode_delivery,
    decode_event,
    decode_follow_ups,
    decode_ref,
    decode_wake_history,
)

_ROUTES = "SELECT key, seat, subscriptions, caught_up, pacing, spending, follow_ups FROM routes"
_TASKS = "SELECT id, last_move, originator, assignee, next_mover, stage, waited FROM tasks"
_ALERTS = "SELECT kind, seat, at, detail, is_sent FROM alerts"
_QUEUED = """
SELECT id, arrived, route_key, subscriptions, in_doubt, bucket, source_id, seat, log_id, at, payload
FROM events WHERE outcome IS NULL AND seat = coalesce(?, seat) ORDER BY id
"""


@dataclass(frozen=True, slots=True)
class SavedState:
    """The state file as a starting daemon finds it."""

    position: LogPosition | None
    grants: frozenset[str]
    queues: SavedQueues


@decoding()
def read_saved(db: sqlite3.Connection) -> SavedState:
    grants = frozenset(edge_id for (edge_id,) in db.execute("SELECT edge_id FROM grants"))
    return SavedState(read_position(db), grants, read_queues(db))


@decoding()
def read_queues(db: sqlite3.Connection, only: str | None = None) -> SavedQueues:
    """With `only`, the queues of all other seats are left empty."""
    routes = [
        SavedRoute(
            seat,
            decode_ref(key, ids),
            backfilled_for,
            decode_delivery(delivery),
            decode_wake_history(wake_history),
            decode_follow_ups(follow_ups),
        )
        for key, seat, ids, backfilled_for, delivery, wake_history, follow_ups in db.execute(
            _ROUTES
        )
    ]
    entries = [
        Entry(entry_id, decode_event(*event), arrived, decode_ref(key, ids), in_doubt=bool(doubt))
        for entry_id, arrived, key, ids, doubt, *event in db.execute(_QUEUED, [only])
    ]
    last_entry_id = db.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0]
    tasks = [
        WatchedTask(task_id, move, originator, assignee, mover, Stage(stage), waited)
        for task_id, move, originator, assignee, mover, stage, waited in db.execute(_TASKS)
    ]
    alerts = [
        Alert(AlertKind(kind), seat, at, detail, bool(is_sent))
        for kind, seat, at, detail, is_sent in db.execute(_ALERTS)
    ]
    return SavedQueues(routes, entries, last_entry_id, tasks, alerts)


def read_position(db: sqlite3.Connection) -> LogPosition | None:
    query = "SELECT graph_id, level_at, log_id, entity_id, entity_type FROM cursor"
    for graph_id, read_to_end_at, *cursor in db.execute(query):
        return LogPosition(Cursor(*cursor), graph_id, read_to_end_at)
    return None


def read_durable_cursor(db: sqlite3.Connection) -> Cursor | None:
    """A cursor that a power cut cannot roll back, or None if a reader holds up the checkpoint."""
    position = read_position(db)
    busy, frames, synced = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    return None if position is None or busy or synced < frames else position.cursor
