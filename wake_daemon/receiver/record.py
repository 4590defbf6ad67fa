"""The receiver's record of what it has handed over, and of the commands that it started."""

import sqlite3
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from pathlib import Path

import aiosqlite
import anyio

from wake_daemon.core.fields import compact
from wake_daemon.hosts.processes import ProcessIdentity
from wake_daemon.runtime.async_sqlite import Rows, on_own_thread, write_all
from wake_daemon.runtime.clock import Clock
from wake_daemon.runtime.logs import Trouble
from wake_daemon.runtime.storage import Format
from wake_daemon.times import DAY

RECORD_FILE = "receiver.sqlite"

# A day longer than the daemon keeps trying, so that even its last retry is known as a duplicate.
KEEP_FOR = 8 * DAY
KEEP_ROWS = 1_000_000

_VERSION_1 = """
CREATE TABLE handed (
    id INTEGER PRIMARY KEY,
    seat TEXT NOT NULL,
    source_id TEXT NOT NULL,
    at INTEGER NOT NULL,
    UNIQUE (seat, source_id)
);
CREATE INDEX handed_by_time ON handed(at);

-- The last command of each seat, so that a restart does not interrupt one that still runs.
CREATE TABLE commands (seat TEXT PRIMARY KEY, pid INTEGER NOT NULL, birth TEXT NOT NULL)
"""

RECORD = Format("wake-daemon receiver record", 0x57414B52, [_VERSION_1])

_ADD_HANDED = "INSERT OR REPLACE INTO handed (seat, source_id, at) VALUES (?, ?, ?)"
_PRUNE = "DELETE FROM handed WHERE at < ? OR id <= (SELECT max(id) FROM handed) - ?"
_FIND_HANDED = (
    "SELECT source_id FROM handed WHERE seat = ? AND source_id IN (SELECT value FROM json_each(?))"
)


class Record:
    """Remembers which events each seat was given, so that a repeated wake is not handed over.

    Events that cannot be written, as on a full disk, are kept in memory and go with the next write.
    It is also the adapters' `CommandRecord`.
    """

    def __init__(
        self, db: aiosqlite.Connection, commands: dict[str, ProcessIdentity], clock: Clock
    ) -> None:
        self._db, self._clock = db, clock
        self._writing = anyio.Lock(fast_acquire=True)
        self._unsaved: dict[tuple[str, str], int] = {}
        self._trouble = Trouble("record")
        self._commands = commands

    async def holds_all(self, seat: str, source_ids: Collection[str]) -> bool:
        wanted = {each for each in source_ids if (seat, each) not in self._unsaved}
        found = await self._db.execute_fetchall(_FIND_HANDED, (seat, compact(list(wanted))))
        return wanted <= {source_id for (source_id,) in found}

    async def add(self, seat: str, source_ids: Collection[str]) -> None:
        self._unsaved |= {(seat, each): self._clock() for each in source_ids}
        async with self._writing:
            rows = [(*key, at) for key, at in self._unsaved.items()]
            bounds = [(self._clock() - KEEP_FOR, KEEP_ROWS)]
            if await self._write((_ADD_HANDED, rows), (_PRUNE, bounds)):
                for owner, source_id, _ in rows:
                    del self._unsaved[owner, source_id]

    def last_command(self, seat: str) -> ProcessIdentity | None:
        return self._commands.get(seat)

    async def note_command(self, seat: str, process: ProcessIdentity) -> None:
        self._commands[seat] = process
        row = (seat, process.pid, process.birth)
        async with self._writing:
            await self._write(("INSERT OR REPLACE INTO commands VALUES (?, ?, ?)", [row]))

    async def _write(self, *writes: tuple[str, Rows]) -> bool:
        try:
            await write_all(self._db, writes)
        except sqlite3.Error as error:
            self._trouble.seen(error)
            return False
        self._trouble.over()
        return True


@asynccontextmanager
async def open_record(folder: Path, clock: Clock) -> AsyncIterator[Record]:
    db = RECORD.open(folder / RECORD_FILE)
    rows = db.execute("SELECT seat, pid, birth FROM commands")
    commands = {seat: ProcessIdentity(pid, birth) for seat, pid, birth in rows}
    async with on_own_thread(db) as connection:
        yield Record(connection, commands, clock)
