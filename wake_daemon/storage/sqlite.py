"""Opening and migrating our SQLite files, and telling which is damaged or on a full disk."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar
from urllib.parse import quote

from wake_daemon.errors import ConfigError, WakeDaemonError

_Connection = TypeVar("_Connection", bound=sqlite3.Connection)

# A service waits this long for a lock. Then it reports the fault, and tries again later.
_PATIENCE_SECONDS = 0.25

# With less than this, SQLite cannot make a file's -shm, or commit a few pages.
_FULL_BELOW_BYTES = 64 * 1024


def sqlite_uri(path: Path, mode: Literal["ro", "rw"]) -> str:
    """From Python 3.14, `Path.as_uri` imports an HTTP client, which is too slow for a hook."""
    return f"file://{quote(os.fsencode(path.absolute()))}?mode={mode}"


class Format(NamedTuple):
    """One kind of SQLite file, and the scripts that build it or bring an old one up to date."""

    name: str
    application_id: int
    migrations: Sequence[str]  # the format's version is their number; released ones never change

    def version_of(self, db: sqlite3.Connection, path: Path) -> int:
        """The file's version, 0 for an empty one. Refuses what this release cannot read."""
        try:
            owner, version, tables = db.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master)"
                " FROM pragma_application_id, pragma_user_version"
            ).fetchone()
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                raise Damaged(f"{path} is damaged or is no {self.name}") from error
            raise
        self.refuse_others(path, owner if tables else self.application_id, version)
        return int(version)

    def refuse_others(self, path: Path, owner: int, version: int) -> None:
        if version > len(self.migrations):
            raise ConfigError(
                f"{path} has format version {version}, newer than this release's"
                f" {len(self.migrations)}; upgrade wake-daemon"
            )
        if owner != self.application_id:
            raise ConfigError(f"{path} is damaged or is no {self.name}; move it away to start anew")

    def open(self, path: Path) -> sqlite3.Connection:
        """Open for writing, creating or migrating the file as needed."""
        return self.open_as(sqlite3.Connection, path)

    def open_as(self, factory: type[_Connection], path: Path) -> _Connection:
        """Like `open`, with a connection of the given class."""
        if not path.exists():
            path.touch(mode=0o600)
        db = sqlite3.connect(
            path, timeout=_PATIENCE_SECONDS, isolation_level="IMMEDIATE", factory=factory
        )
        try:
            found = self.version_of(db, path)
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            if found < len(self.migrations):
                self.migrate(db, path)
        except BaseException:
            db.close()
            raise
        return db

    def migrate(self, db: sqlite3.Connection, path: Path) -> None:
        """Run the scripts that the file lacks, all of them or none."""
        db.execute("BEGIN IMMEDIATE")
        with db:
            # Another process may have migrated the file while this one waited for the write lock.
            for script in self.migrations[self.version_of(db, path) :]:
                for statement in _statements(script):
                    db.execute(statement)
            db.execute(f"PRAGMA application_id = {self.application_id}")
            db.execute(f"PRAGMA user_version = {len(self.migrations)}")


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


def _statements(script: str) -> Iterator[str]:
    """Split a script, because `executescript` would first commit and so give up the write lock."""
    statement = ""
    for piece in script.split(";"):
        statement += f"{piece};"
        if sqlite3.complete_statement(statement):  # not so within a string, comment or trigger
            yield statement
            statement = ""
    yield statement
