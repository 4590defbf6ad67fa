"""A SQLite file that one service writes and can rebuild, kept usable whatever befalls it."""

import sqlite3
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from wake_daemon.errors import ConfigError
from wake_daemon.process.logs import log
from wake_daemon.storage.sqlite import Damaged, Format, check_pages, is_damage

_Result = TypeVar("_Result")

# The database comes last, so that a crash among renames leaves no old log beside a new file.
_PARTS = ("-wal", "-shm", "")

# A disk that spoils every new file is not mended by making another.
_REBUILDS_PER_HOUR = 3

# SQLite's header: its name, and further on the `user_version` and the `application_id`.
_HEADER = struct.Struct(">16s44xi4xi")


class ServiceDatabase:
    """Opens the file again after an error, sets it aside if damaged, and restores it if removed.

    The caller holds the folder's lock.
    """

    def __init__(self, kind: Format, path: Path) -> None:
        self.path, self._kind = path, kind
        self.was_emptied = False  # its user clears this, once it has written again what it knows
        self._rebuilt_at: list[float] = []
        self._db: sqlite3.Connection | None = None
        self._inodes: list[int | None] = []
        try:
            check_pages(self._connection(), path)
        except (Damaged, sqlite3.Error) as error:
            self.close()
            if not is_damage(error):
                raise
            self._set_aside(error)
            self._connection()

    @contextmanager
    def using(self) -> Iterator[sqlite3.Connection]:
        """Whatever goes wrong with the file is raised as a `sqlite3.Error` that names it."""
        try:
            yield self._connection()
        except (sqlite3.Error, ConfigError, OSError) as error:
            with suppress(sqlite3.Error, ConfigError, OSError):
                self._recover_from(error)
            cause = str(error) if isinstance(error, ConfigError) else f"{self.path}: {error}"
            raise sqlite3.OperationalError(cause) from error

    def run(self, work: Callable[[sqlite3.Connection], _Result]) -> _Result:
        """For work that holds on an empty file too: it is done again if it finds damage."""
        self.was_emptied = False
        try:
            with self.using() as db:
                return work(db)
        except sqlite3.Error:
            if not self.was_emptied:
                raise
        with self.using() as db:
            return work(db)

    def restore_if_deleted(self) -> None:
        """Put back a file that was removed, from the connection, which can still read it."""
        found = self._find_inodes()
        was_replaced = found[-1] not in (None, *self._inodes[-1:])
        if self._db is None or found == self._inodes or was_replaced:
            return
        draft = self._part(".new")
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)
        with closing(sqlite3.connect(draft)) as copy:
            self._db.backup(copy)
        self.close()
        self._part("-wal").unlink(missing_ok=True)
        self._part("-shm").unlink(missing_ok=True)
        draft.replace(self.path)
        self._connection()
        log.warning("file.restored", path=str(self.path))

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def _connection(self) -> sqlite3.Connection:
        if self._db is None:
            if self._inodes and not self.path.exists():
                self.was_emptied = True
            self._db = self._kind.open(self.path)
            # What is deleted must leave no subject behind. FAST would skip pages that become free.
            self._db.execute("PRAGMA secure_delete = ON")
            self._db.execute("PRAGMA user_version")  # a first read makes the -wal and the -shm
            self._inodes = self._find_inodes()
        return self._db

    def _recover_from(self, error: Exception) -> None:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if is_damage(error):
            self.close()
            self._set_aside(error)
        elif code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
            # A connection that was opened on a read-only file stays read-only. SQLite also gave
            # that file's mode to the -wal and -shm that it made.
            self.close()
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
