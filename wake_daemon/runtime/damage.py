"""Telling that a SQLite file is damaged or its disk full, and which: SQLite's errors name none."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from wake_daemon.errors import ConfigError, WakeDaemonError
from wake_daemon.runtime.sqlite_uri import sqlite_uri

# With less than this, SQLite cannot make a file's -shm, or commit a few pages.
_FULL_BELOW_BYTES = 64 * 1024


class Damaged(ConfigError):
    """A file holds what nobody wrote to it."""


def is_damage(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return isinstance(error, Damaged) or code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)


def check_pages(db: sqlite3.Connection, path: Path) -> None:
    """Read the whole file, and raise `Damaged` if it is."""
    try:
        is_whole = db.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        is_whole = False
    if not is_whole:
        raise Damaged(f"{path} is damaged")


def is_damaged(path: Path) -> bool:
    """False too if it is missing or cannot be read now. The file is only read."""
    try:
        with closing(sqlite3.connect(sqlite_uri(path, "ro"), uri=True)) as db:
            check_pages(db, path)
    except (Damaged, sqlite3.Error) as error:
        return is_damage(error)
    return False


def is_on_full_disk(path: Path) -> bool:
    try:
        disk = os.statvfs(path)
    except OSError:
        return False
    return disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < _FULL_BELOW_BYTES


@contextmanager
def naming_faults(graph: Path, state: Path | None = None) -> Iterator[None]:
    """Say which of these files an error of SQLite's in the block is about, and what to do."""
    try:
        yield
    except (sqlite3.Error, Damaged) as error:
        if state and (isinstance(error, Damaged) or (is_damage(error) and is_damaged(state))):
            remedy = "start or restart the daemon, which sets it aside and builds a new one"
            raise Damaged(f"{state} is damaged; {remedy}") from None
        if is_damage(error):
            raise Damaged(f"the graph {graph} is damaged; restore it from a backup") from None
        for path in (graph, state):
            if path and is_on_full_disk(path):
                raise WakeDaemonError(f"the disk that holds {path} is full") from None
        raise


@contextmanager
def decoding() -> Iterator[None]:
    """SQLite keeps no checksums, so damage within a row shows only when the row is decoded."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, sqlite3.OperationalError) as error:
        # Text that is no UTF-8 is an `OperationalError` too, but one without a code of SQLite's.
        if hasattr(error, "sqlite_errorcode"):
            raise
        raise Damaged("a row cannot be decoded") from None
