"""Opening our SQLite files, which are private, versioned and migrated."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from wake_daemon.errors import ConfigError
from wake_daemon.runtime.damage import Damaged, is_damage

Rows = Iterable[tuple[object, ...]]

# A service waits for a lock on its event loop, and tries again later if it does not get it.
_PATIENCE_SECONDS = 0.25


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
        if not path.exists():
            path.touch(mode=0o600)
        db = sqlite3.connect(path, timeout=_PATIENCE_SECONDS, isolation_level="IMMEDIATE")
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


def _statements(script: str) -> Iterator[str]:
    """Split a script, because `executescript` would first commit and so give up the write lock."""
    statement = ""
    for piece in script.split(";"):
        statement += f"{piece};"
        if sqlite3.complete_statement(statement):  # not so within a string, comment or trigger
            yield statement
            statement = ""
    yield statement


def write_all(db: sqlite3.Connection, writes: Iterable[tuple[str, Rows]]) -> None:
    """In one transaction."""
    with db:
        for sql, rows in writes:
            db.executemany(sql, rows)
