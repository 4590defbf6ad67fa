"""A SQLite file that one service writes and can rebuild: the state file, or the receiver's record.

Statements run on aiosqlite's thread. A locked file or a slow disk therefore holds up only the task
that needs the file, and not the event loop, which the daemon, the receiver and all agents share.
"""

import asyncio
import sqlite3
import struct
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Self, TypeVar

import aiosqlite
import anyio

from wake_daemon.errors import ConfigError
from wake_daemon.process.logs import log
from wake_daemon.storage.sqlite import Damaged, Format, check_pages, is_damage

_Result = TypeVar("_Result")

Write = tuple[str, Sequence[tuple[object, ...]]]  # a statement, and the rows to run it for

# The database comes last, so that a crash among renames leaves no old log beside a new file.
_PARTS = ("-wal", "-shm", "")

# If the disk damages every new file, making yet another one does not help.
_REBUILDS_PER_HOUR = 3

# SQLite's header: its name, and further on the `user_version` and the `application_id`.
_HEADER = struct.Struct(">16s44xi4xi")


class _BatchConnection(sqlite3.Connection):
    """A connection whose `commit` first makes the oldest batch of writes that waits for it.

    aiosqlite has no call for a whole transaction. With a call for each statement, the file's write
    lock would stay held while the event loop did other work, and every wake would wait for several
    trips to the thread instead of one.
    """

    batches: deque[Sequence[Write]]

    def commit(self) -> None:
        with self:  # this commits at its end, or rolls back after an error
            for sql, rows in self.batches.popleft():
                self.executemany(sql, rows)


class ServiceDatabase:
    """Opens the file again after an error, sets it aside if damaged, and restores it if removed.

    Use it as an async context manager, while holding the folder's lock. Leaving the block ends
    aiosqlite's thread, which would otherwise keep the process from exiting.

    Tasks take turns, so that none closes or replaces the connection that another uses. Each turn is
    shielded from cancellation: the thread would go on with its statement anyway, and the task would
    not learn whether its commit had been made.
    """

    def __init__(self, kind: Format, path: Path) -> None:
        self.path, self._kind = path, kind
        self.was_emptied = False  # its user clears this, once it has written again what it knows
        self._rebuilt_at: list[float] = []
        self._db: aiosqlite.Connection | None = None
        self._batches: deque[Sequence[Write]] = deque()  # shared with the open connection
        self._inodes: list[int | None] = []
        self._lock = asyncio.Lock()
        self._is_open = False

    async def __aenter__(self) -> Self:
        try:
            await self.read_on_thread(lambda db: check_pages(db, self.path))
        except (Damaged, sqlite3.Error) as error:
            if not is_damage(error):
                raise
            self._set_aside(error)
        self._is_open = True
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            async with self._lock:
                self._is_open = False
                await self._disconnect()

    @asynccontextmanager
    async def using(self) -> AsyncIterator[aiosqlite.Connection]:
        """Lend the connection to one task at a time.

        Whatever goes wrong with the file is raised as a `sqlite3.Error` that names it.
        """
        with anyio.CancelScope(shield=True):
            async with self._lock:
                try:
                    yield await self._connection()
                except (sqlite3.Error, ConfigError, OSError) as error:
                    with suppress(sqlite3.Error, ConfigError, OSError):
                        await self._recover_from(error)
                    prefix = "" if isinstance(error, ConfigError) else f"{self.path}: "
                    raise sqlite3.OperationalError(f"{prefix}{error}") from error

    async def run(self, work: Callable[[aiosqlite.Connection], Awaitable[_Result]]) -> _Result:
        """Do work that is right for an empty file too. If it finds damage, it is done again."""
        rebuilds = self._rebuilt_at[-1:]
        try:
            async with self.using() as db:
                return await work(db)
        except sqlite3.Error:
            if self._rebuilt_at[-1:] == rebuilds:
                raise
        async with self.using() as db:
            return await work(db)

    async def write_all(self, db: aiosqlite.Connection, writes: Sequence[Write]) -> None:
        """Make these writes in one transaction, or none of them, on the connection from `using`."""
        self._batches.append(writes)
        await db.commit()

    async def read_on_thread(self, read: Callable[[sqlite3.Connection], _Result]) -> _Result:
        """Run a reader that is shared with the synchronous commands, on its own connection."""

        def open_and_read() -> _Result:
            with closing(self._kind.open(self.path)) as db:
                return read(db)

        return await anyio.to_thread.run_sync(open_and_read)

    async def restore_if_deleted(self) -> None:
        """Put back a file that was removed, from the connection, which can still read it."""
        with anyio.CancelScope(shield=True):
            async with self._lock:
                found = self._find_inodes()
                was_replaced = found[-1] not in (None, *self._inodes[-1:])
                if self._db is None or found == self._inodes or was_replaced:
                    return
                draft = self._part(".new")
                draft.unlink(missing_ok=True)
                draft.touch(mode=0o600)
                async with aiosqlite.connect(draft) as copy:
                    await self._db.backup(copy)
                await self._disconnect()
                self._part("-wal").unlink(missing_ok=True)
                self._part("-shm").unlink(missing_ok=True)
                draft.replace(self.path)
                await self._connection()
        log.warning("file.restored", path=str(self.path))

    async def _connection(self) -> aiosqlite.Connection:
        if self._db is None:
            if not self._is_open:
                raise sqlite3.ProgrammingError("it has been closed")
            if self._inodes and not self.path.exists():
                self.was_emptied = True
            self._db = await aiosqlite.Connection(self._connect, iter_chunk_size=64)
            self._inodes = self._find_inodes()
        return self._db

    def _connect(self) -> sqlite3.Connection:
        """This runs on aiosqlite's thread."""
        db = self._kind.open_as(_BatchConnection, self.path)
        db.batches = self._batches
        try:
            # What is deleted must leave no subject behind. FAST would skip pages that become free.
            db.execute("PRAGMA secure_delete = ON")
            db.execute("PRAGMA user_version")  # a first read makes the -wal and the -shm
        except sqlite3.Error:
            db.close()
            raise
        return db

    async def _disconnect(self) -> None:
        db, self._db = self._db, None
        if db:
            await db.close()

    async def _recover_from(self, error: Exception) -> None:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if is_damage(error):
            await self._disconnect()
            self._set_aside(error)
        elif code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
            # A connection that was opened on a read-only file stays read-only. SQLite also gave
            # that file's mode to the -wal and -shm that it made.
            await self._disconnect()
            for suffix in ("-wal", "-shm"):
                self._part(suffix).chmod(self.path.stat().st_mode & 0o777)

    def _set_aside(self, error: Exception) -> None:
        self._refuse_unless_ours()
        now = time.monotonic()
        self._rebuilt_at = [at for at in self._rebuilt_at if at > now - 3600]
        if len(self._rebuilt_at) >= _REBUILDS_PER_HOUR:
            return
        for suffix in _PARTS:
            part, aside = self._part(suffix), self._part(f".damaged{suffix}")
            aside.unlink(missing_ok=True)
            if part.exists():
                part.chmod(0o600)
                part.replace(aside)
        self._rebuilt_at.append(now)
        self.was_emptied = True
        cause = str(error.__cause__ or error)
        log.error("file.damaged", path=str(self.path), moved_to=str(aside), error=cause)

    def _refuse_unless_ours(self) -> None:
        """SQLite tells nothing about a file whose first page is damaged, but its header may."""
        with self.path.open("rb") as file:
            name, version, owner = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
        if name == b"SQLite format 3\0" and owner:
            self._kind.refuse_others(self.path, owner, version)

    def _find_inodes(self) -> list[int | None]:
        parts = map(self._part, _PARTS)
        return [part.stat().st_ino if part.exists() else None for part in parts]

    def _part(self, suffix: str) -> Path:
        return self.path.with_name(self.path.name + suffix)
