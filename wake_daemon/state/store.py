"""The daemon's writes to the state file. They gather in memory and share one commit."""

import sqlite3
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import aiosqlite

from wake_daemon.core.coalescing import Timers
from wake_daemon.core.cursor import Cursor
from wake_daemon.core.events import Claim, Entry, Event
from wake_daemon.core.fields import clip, compact
from wake_daemon.core.pacing import Pacing
from wake_daemon.runtime.async_sqlite import on_own_thread, write_all
from wake_daemon.state.saved import RouteRecord, Saved, read_claim, read_saved
from wake_daemon.state.schema import STATE, STATE_FILE
from wake_daemon.times import DAY

HISTORY_AGE = 7 * DAY
HISTORY_ROWS = 100_000

_SAVE_ENTRY = """
INSERT INTO events (id, seat, bucket, source_id, log_id, at, arrived, route_key, subscriptions,
    payload, in_doubt) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
"""
_UPDATE_ENTRY = """
UPDATE events SET arrived = ?, route_key = ?, subscriptions = ?, in_doubt = ? WHERE id = ?
"""
_MOVE_MEMORY = "UPDATE events SET route_key = ? WHERE route_key = ? AND remember_until > ?"
_SETTLE = """
UPDATE events SET payload = NULL, outcome = ?, settled = ?, route_state = ?, remember_until = ?
WHERE id = ?
"""
_SAVE_ROUTE = "INSERT OR REPLACE INTO routes VALUES (?, ?, ?, ?, ?)"
_DELETE_ROUTE = "DELETE FROM routes WHERE key = ?"
_SAVE_GRANT = "INSERT OR IGNORE INTO grants VALUES (?)"
_DELETE_GRANT = "DELETE FROM grants WHERE edge_id = ?"
_SAVE_CURSOR = "INSERT OR REPLACE INTO cursor VALUES (1, ?, ?, ?, ?, ?)"
_SAVE_DAEMON = """
INSERT INTO daemon VALUES (1, ?1, ?2, NULL) ON CONFLICT (only) DO UPDATE SET graph = ?1, timers = ?2
"""
_OLD = """
outcome IS NOT NULL AND remember_until <= ?1
    AND (settled < ?1 - ?2 OR id <= (SELECT max(id) FROM events) - ?3)
"""
_NOTE_PRUNED = f"""
UPDATE daemon SET forgotten_until = (
    SELECT nullif(max(coalesce(max(arrived), 0), coalesce(forgotten_until, 0)), 0)
    FROM events WHERE {_OLD}
)
"""
_PRUNE = f"DELETE FROM events WHERE {_OLD}"
_RECALL = """
SELECT e.seat, e.source_id, e.route_key, e.subscriptions, e.outcome IS NULL
FROM json_each(?) j CROSS JOIN events e ON e.source_id = j.value
WHERE +e.seat IN (SELECT value FROM json_each(?)) AND (e.outcome IS NULL OR e.remember_until > ?)
"""
_ORDER = (
    _SAVE_ENTRY,
    _UPDATE_ENTRY,
    _SETTLE,
    _MOVE_MEMORY,
    _SAVE_ROUTE,
    _DELETE_ROUTE,
    _SAVE_GRANT,
    _DELETE_GRANT,
    _SAVE_CURSOR,
    _SAVE_DAEMON,
    _NOTE_PRUNED,
    _PRUNE,
)


class RecallFailed(Exception):
    """No `sqlite3.Error`, since the pump, which recalls, takes those for the graph's."""


class Memory(NamedTuple):
    claim: Claim
    queued: bool


Memories = dict[tuple[str, str], list[Memory]]  # by seat and source id


class StateStore:
    """One task uses it. What a failed commit held stays pending and goes with the next."""

    def __init__(self, db: aiosqlite.Connection, saved: Saved) -> None:
        self._db = db
        self._pending: defaultdict[str, dict[object, tuple[object, ...]]] = defaultdict(dict)
        self._last_entry_id = saved.last_entry_id

    def next_entry_id(self) -> int:
        self._last_entry_id += 1
        return self._last_entry_id

    def add(self, entry: Entry) -> None:
        event, claim = entry.event, entry.claim
        self._pending[_SAVE_ENTRY][entry.id] = (
            *(entry.id, event.seat, event.bucket, event.source_id, event.log_id, event.at),
            *(entry.arrived, claim.route_key, compact(claim.subscription_ids)),
            *(compact(event.payload), entry.in_doubt),
        )

    def update(self, entry: Entry) -> None:
        if entry.id in self._pending[_SAVE_ENTRY]:
            return self.add(entry)  # one statement fewer between a commit and its wake
        claim = (entry.claim.route_key, compact(entry.claim.subscription_ids))
        self._pending[_UPDATE_ENTRY][entry.id] = (entry.arrived, *claim, entry.in_doubt, entry.id)
        return None

    def move_memory(self, old_key: str, new_key: str, now: int) -> None:
        self._pending[_MOVE_MEMORY][old_key] = (new_key, old_key, now)

    def settle(self, entry: Entry, outcome: str, now: int, route_state: str, until: int) -> None:
        self._pending[_SETTLE][entry.id] = (outcome, now, route_state, until, entry.id)

    def save_route(self, route: RouteRecord) -> None:
        key, ids = route.claim.route_key, compact(route.claim.subscription_ids)
        self._pending[_DELETE_ROUTE].pop(key, None)
        row = (
            key,
            route.seat,
            ids,
            route.caught_up,
            compact({name: getattr(route.pacing, name) for name in Pacing.__slots__}),
        )
        self._pending[_SAVE_ROUTE][key] = row

    def delete_route(self, key: str) -> None:
        self._pending[_DELETE_ROUTE][key] = (key,)

    def change_grants(self, added: Iterable[str], removed: Iterable[str]) -> None:
        for edge_id in added:
            self._pending[_DELETE_GRANT].pop(edge_id, None)
            self._pending[_SAVE_GRANT][edge_id] = (edge_id,)
        for edge_id in removed:
            self._pending[_DELETE_GRANT][edge_id] = (edge_id,)

    def move_cursor(self, cursor: Cursor, graph_id: str, level_at: int) -> None:
        self._pending[_SAVE_CURSOR][None] = (*cursor, graph_id, level_at)

    def note_start(self, graph: Path, timers: Timers) -> None:
        self._pending[_SAVE_DAEMON][None] = (clip(str(graph), 4096), compact(asdict(timers)))

    def prune(self, now: int) -> None:
        """Bound the history. A row that still keeps an event from waking twice is spared."""
        for sql in (_NOTE_PRUNED, _PRUNE):
            self._pending[sql][None] = (now, HISTORY_AGE, HISTORY_ROWS)

    async def commit(self) -> None:
        writes = [(sql, list(rows.values())) for sql in _ORDER if (rows := self._pending.get(sql))]
        if writes:
            await write_all(self._db, writes)
            self._pending.clear()

    async def recall(self, events: Iterable[Event], now: int) -> Memories:
        """For whom these events are queued or remembered, as of the last commit."""
        asked = {(event.seat, event.source_id) for event in events}
        memories: Memories = {}
        if asked:
            seats, source_ids = (compact(list(set(column))) for column in zip(*asked, strict=True))
            try:
                found = await self._db.execute_fetchall(_RECALL, (source_ids, seats, now))
            except sqlite3.Error as error:
                raise RecallFailed(error) from error
            for seat, source_id, key, ids, queued in found:
                memories.setdefault((seat, source_id), []).append(
                    Memory(read_claim(key, ids), queued)
                )
        return memories


@asynccontextmanager
async def open_store(state_dir: Path) -> AsyncIterator[tuple[StateStore, Saved]]:
    db = STATE.open(state_dir / STATE_FILE)
    db.execute("PRAGMA secure_delete = FAST")  # a settled event leaves no subject in its page
    saved = read_saved(db)
    async with on_own_thread(db) as connection:
        yield StateStore(connection, saved), saved
